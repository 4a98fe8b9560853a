"""The public names, the functions that make assets and scenes, and the examples."""

import ast
import dataclasses
import importlib.util
import re
import runpy
from pathlib import Path

import drapelab as dl
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
RUBBER = dl.VolumeMaterial(youngs_modulus=1e6)


def beside_a_peg(tiny, **fields):
    peg = dl.Collider(name="peg", shape=dl.Sphere(0.1), **fields)
    return dl.Model(dl.Scene(assets=(tiny.cloth(),), colliders=(peg,)))


def test_every_public_name_loads_is_typed_and_is_documented():
    tree = ast.parse((ROOT / "__init__.py").read_text(encoding="utf-8"))
    typed = next(node for node in tree.body if isinstance(node, ast.If)).body
    names = set(dl.__all__) - {"__version__", "register", "unregister"}
    assert {alias.name for statement in typed for alias in statement.names} == names <= set(dir(dl))
    assert all(getattr(dl, name).__name__ == name for name in names)
    assert names <= set(re.findall(r"`(\w+)", (ROOT / "docs" / "python.md").read_text(encoding="utf-8")))
    assert not hasattr(dl, "World")


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (dl.Box((0.1, 0.2, 0.3)), 0.006),
        (dl.Sphere(0.1), 4 / 3 * np.pi * 0.001),
        (dl.Cylinder(0.1, 0.2), np.pi * 0.002),
        (dl.Capsule(0.1, 0.2), np.pi * 0.002 + 4 / 3 * np.pi * 0.001),
        (dl.Cone(0.1, 0.3), np.pi * 0.001),
    ],
)
def test_a_solid_weighs_what_its_shape_does(shape, volume):
    assert dl.solid(shape, material=RUBBER, edge_refinement=16).mass == pytest.approx(1000 * volume, rel=0.05)


@pytest.mark.slow
def test_a_mesh_becomes_a_solid_and_stays_its_visual(tiny):
    if not importlib.util.find_spec("pytetwild"):
        pytest.skip("needs pytetwild")
    corner = tiny.volume()
    solid = dl.solid(dl.TriangleMesh(corner.points, corner.triangles), material=RUBBER)
    assert solid.mass == pytest.approx(corner.mass, rel=0.05) and np.array_equal(
        solid.visual.rest_points, corner.points
    )


def test_assets_are_made_placed_and_pinned_as_copies():
    flat = dl.sheet((0.4, 0.2), material="linen", vertices=60)
    upright = dl.placed(flat, (1, 0, 2), rotation=(1, 0, 0, 1))
    assert np.ptp(upright.points, axis=0) == pytest.approx((0.4, 0, 0.2)) and upright.points[
        :, 2
    ].max() == pytest.approx(2.1)
    assert flat.mass == pytest.approx(0.08 * dl.material("linen").areal_density)
    top = upright.points[:, 2] > 2.099
    hung = dl.pinned(dl.pinned(upright, top), [0], weight=0.5)
    assert hung.pin.sum() == top.sum() + 0.5 and upright.pin is None and not flat.points[:, 2].any()
    assert dl.make("napkin", material="linen", vertices=60).name == "napkin"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: dl.cable([(0, 0, 0), (1, 0, 0)], material=dl.CableMaterial(), name="lead"), "^lead: "),
        (lambda t: dl.cable([(0, 0, 0), (0, 0, 0), (1, 0, 0)], material=dl.CableMaterial()), "^cable: "),
        (lambda t: dl.cable([0, 1, 2], material=dl.CableMaterial()), r"^cable: .*\(n, 3\)"),
        (lambda t: dl.sheet((1, 0), material="linen"), "^cloth: its size"),
        (lambda t: dl.sheet((1, 1), material=RUBBER), "^cloth: .*not a cloth material"),
        (lambda t: dl.solid(dl.Sphere(-1), material=RUBBER, name="ball"), "^ball: "),
        (lambda t: dl.solid(dl.Plane(), material=RUBBER), "no solid"),
        (lambda t: dl.solid(dl.TriangleMesh(t.cloth().points, t.cloth().triangles), material=RUBBER), "^volume: "),
        (lambda t: dl.pinned(t.cloth(), [4]), "^cloth: .*below 4"),
        (lambda t: dl.pinned(t.cloth(), [True]), "^cloth: .*4 booleans"),
        (lambda t: dl.pinned(t.cloth(), [0], weight=2), "^cloth: pin"),
        (lambda t: dl.placed(t.cloth(), (0, np.nan, 0)), "^cloth: .*position"),
        (lambda t: dl.replicate(dl.Scene(assets=(t.cloth(),)), 2, materials={"*": ["linen"]}), "list of 2"),
        (lambda t: dl.replicate(dl.Scene(assets=(t.cloth(),)), 1, materials={"towel": ["linen"]}), "has cloth"),
        (lambda t: t.model([], []), "no asset"),
        (lambda t: t.model([t.cloth()], [t.floor]), "^world 1: its assets"),
        (
            lambda t: t.model([], [dataclasses.replace(t.volume(), tetrahedra=np.array([[1, 0, 2, 3]]))]),
            "^world 1: volume: .*invert",
        ),
        (lambda t: dl.Model([dl.Scene(assets=(t.cloth(),), fps=fps) for fps in (24, 60)]), "fps"),
        (
            lambda t: dl.Model(dl.Scene(assets=(t.cloth(),), colliders=(dl.Collider(name="peg", shape=dl.Sphere(0)),))),
            "^world 0: peg: its radius",
        ),
        (lambda t: t.model([dataclasses.replace(t.cloth(), material="linen")]), "cloth: its material is 'linen'"),
        (lambda t: dataclasses.replace(t.cloth(), triangles=[[0, 1, 2], [0, 1]]), "^cloth: triangles is not an array"),
        (lambda t: dl.Model(dl.Scene(assets=(t.cloth(),), gravity=-9.81)), "gravity is -9.81; give three"),
        (lambda t: beside_a_peg(t, pose=np.diag([1, 1, -1, 1])), "peg: its pose is not"),
        (lambda t: beside_a_peg(t, poses=dl.PoseTrack([0, 1], [(0, 0, 0), (0, 0, 1)])), "peg: its motion has shape"),
        (lambda t: beside_a_peg(t, poses=dl.PoseTrack([1, 0], [dl.pose()] * 2)), "peg: the times .* do not rise"),
        (lambda t: beside_a_peg(t, poses=dl.PoseTrack([0], [2 * dl.pose()])), "peg: its pose is not"),
        (lambda t: beside_a_peg(t, poses=dl.Track([0], [dl.pose()])), "peg: .*give a PoseTrack"),
        (lambda t: beside_a_peg(t, deformation=dl.Track([0], [np.eye(3)])), "peg: only a TriangleMesh"),
    ],
)
def test_bad_input_names_the_object(tiny, call, message):
    with pytest.raises(dl.InputError, match=message):
        call(tiny)


@pytest.mark.parametrize(
    "call",
    [
        lambda t: dl.make("napkin", material=3),
        lambda t: dl.placed(t.floor, (0, 0, 1)),
        lambda t: dl.replicate(t.cloth(), 2),
        lambda t: dl.save_usd("never.usda", t.cloth()),
    ],
)
def test_an_object_of_the_wrong_type_is_told_what_is_wanted(tiny, call):
    with pytest.raises(TypeError, match="; give "):
        call(tiny)


def test_arrays_may_be_lists_or_of_any_dtype(tiny):
    corners, faces = [[0, 0, 0], [1, 0, 0], [0, 1, 0]], np.array([[0, 1, 2]], np.uint32)
    lift = dl.Track([0, 1], [[(0, 0, 0)], [(0, 0, 0.24)]])
    mesh = {"points": corners, "rest_points": corners, "triangles": faces}
    cloth = dl.Cloth(name="cloth", material=tiny.fabric, pin=[1, 0, 0], pin_targets=lift, **mesh)
    tie = dl.Attachment(first=dl.Sites(asset=0, vertices=[[1]]), second=dl.Sites(asset=0, vertices=[[2]]), stiffness=1)
    sinking = dl.PoseTrack([0, 1], [dl.pose((0, 0, -1)), dl.pose((0, 0, -2))])
    plate = dl.Collider(name="plate", shape=dl.TriangleMesh(corners, [[0, 1, 2]]), poses=sinking)
    model = dl.Model(dl.Scene(assets=(cloth,), colliders=(plate,), attachments=(tie,)), device="cpu")
    dl.Solver(model).step(state := model.state())
    assert state.particle_q.numpy()[0] == pytest.approx((0, 0, 0.01), abs=1e-6)


@pytest.mark.parametrize("gravity", [(0, 0, 0), (0, -1.62, 0), (0, 0, -9.81)])
def test_gravity_is_saved(tiny, tmp_path, gravity):
    dl.save_usd(tmp_path / "scene.usda", dl.Scene(assets=(tiny.cloth(),), gravity=gravity))
    assert dl.load_usd(tmp_path / "scene.usda").gravity == pytest.approx(gravity)


def test_a_scene_goes_to_usd_and_comes_back_with_paths_as_labels(tiny, tmp_path):
    assets = (
        dl.pinned(tiny.cloth("towel", height=1.0), [0]),
        tiny.volume("toy"),
        dl.placed(tiny.cable("lead"), (0, 0, 2)),
    )
    dl.save_usd(tmp_path / "first.usda", dl.Scene(assets=assets, colliders=(tiny.floor,)))
    dl.save_usd(str(tmp_path / "second.usdc"), dl.load_usd(tmp_path / "first.usda"))
    scene = dl.load_usd(tmp_path / "second.usdc")
    assert [asset.name for asset in scene.assets] == [f"/World/Assets/{name}" for name in ("towel", "toy", "lead")]
    for ours, read in zip(assets, scene.assets, strict=True):
        assert read.points == pytest.approx(ours.points, abs=1e-6) and read.mass == pytest.approx(ours.mass)
    assert scene.assets[0].pinned.tolist() == [0] and scene.colliders[0].shape == dl.Plane()
    assert dl.DeformableVolumeView(dl.Model(scene, device="cpu"), "*/toy").count == 1
    with pytest.raises(dl.InputError, match=r"missing\.usda"):
        dl.load_usd(tmp_path / "missing.usda")


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")


def test_the_manuals_code_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
