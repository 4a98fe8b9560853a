"""What all tests share."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from drapelab.batch.cli import main
from drapelab.workers.machine import choose_usd

# A test run is an entry point, and some of its tests load Blender where there is one.
choose_usd(blender=True)


@pytest.fixture(scope="session")
def packs():
    """The folder of packs written by maillage, which is not part of this repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data" / "maillage"
    folder = Path(os.environ.get("DRAPELAB_PACKS", default))
    if not folder.is_dir():
        pytest.skip("no maillage packs: set DRAPELAB_PACKS to a folder of them")
    return folder


@pytest.fixture(autouse=True)
def _own_presets(tmp_path_factory, monkeypatch):
    """Keep tests away from the presets of whoever runs them."""
    monkeypatch.setenv("DRAPELAB_PRESETS", str(tmp_path_factory.mktemp("presets")))


@dataclass
class Finished:
    status: int
    out: str
    errors: list[str]
    """The lines on standard error that Drapelab wrote as errors."""

    def report(self, path="drapelab_out/drop_test.json"):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(Path(path).read_text(encoding="utf-8"), parse_constant=refuse)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `drapelab` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capfd.readouterr()
        status = main([str(arg) for arg in args])
        out, err = capfd.readouterr()
        assert "Traceback" not in out + err and "\r" not in err
        return Finished(status, out, [line for line in err.splitlines() if line.startswith("drapelab: ")])

    return run
