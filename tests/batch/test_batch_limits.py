"""Inputs past the stated limits, and inputs that point out of the output folder."""

import zipfile
from pathlib import Path

import pytest
from drapelab.model import limits
from pxr import Sdf, Usd

QUICK = "--scenario", "hang", "--frames", 1


@pytest.mark.parametrize(("name", "limit"), [("huge.usdc", limits.FILE_BYTES), ("huge.toml", limits.TEXT_BYTES)])
def test_a_file_that_is_too_large_is_refused_unread(command, name, limit):
    with open(name, "wb") as sparse:
        sparse.truncate(limit + 1)
    run = command("test", name)
    Path(name).unlink()
    assert run.status == 2 and name in run.errors[0] and "the limit is" in run.errors[0]


def test_a_package_goes_by_what_it_unpacks_to(command, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    with zipfile.ZipFile("small.usdz", "w", zipfile.ZIP_DEFLATED) as package:
        package.writestr("a.usda", bytes(2**21))
    assert "it holds 2 MiB" in command("test", "small.usdz").errors[0]


@pytest.mark.parametrize(
    ("limit", "value", "things"),
    [
        ("VERTICES", 40, "vertices"),
        ("ELEMENTS", 40, "faces"),
        ("PIECES", 3, "4 pieces"),
        ("FILE_VERTICES", 120, "vertices in all"),
        ("PRIMS", 5, "prims"),
        ("ANIMATION_POINTS", 100, "points to record"),
    ],
)
def test_each_limit_is_named_and_nothing_is_simulated(command, napkins, simulated, monkeypatch, limit, value, things):
    monkeypatch.setattr(limits, limit, value)
    run = command("test", napkins, *QUICK, "--animation")
    assert run.status == 2 and not simulated()
    assert all(words in run.errors[0] for words in (str(napkins), things, f"the limit is {value}"))


def test_nothing_is_written_outside_the_output_folder(command, napkins, monkeypatch):
    Path("picture.png").write_bytes(min(Path("in").rglob("*.png")).read_bytes())
    stage = Usd.Stage.Open(str(napkins))
    for key, path in (("up", "../picture.png"), ("whole", str(Path("picture.png").absolute()))):
        stage.GetDefaultPrim().CreateAttribute(key, Sdf.ValueTypeNames.Asset).Set(path)
    stage.Export("in/...usda")
    stage.Export("in/.drapelab.usda")
    Path("in/job.toml").write_text("inputs = ['...usda', '.drapelab.usda']\npieces = 1\n[sweep]\nfriction = [0.5]")

    def files():
        return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file() and "out" not in file.parts}

    before = files()
    run = command("test", "in/job.toml", *QUICK, "--animation", "--export", "mujoco", "--out", "deep/out")
    assert run.status == 0 and files() == before and len(list(Path("deep/out").rglob("picture.png"))) >= 2
