"""What the tests of the Newton and Isaac Lab exports share."""

import dataclasses
import logging
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from drapelab import presets
from drapelab.formats.export import export
from drapelab.formats.usd_author import write_assets
from drapelab.model import meshing, volume_meshing
from drapelab.model.cable import Cable
from drapelab.model.colliders import translation
from drapelab.model.volume import Volume
from scipy.spatial.transform import Rotation


@pytest.fixture(scope="session")
def newton():
    pytest.importorskip("newton_usd_schemas")
    return pytest.importorskip("newton")


@pytest.fixture
def silence(caplog):
    """A block in which Newton must say nothing, by warning or by logger."""

    @contextmanager
    def block():
        caplog.clear()
        with caplog.at_level(logging.WARNING), warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            yield
        assert [str(warning.message) for warning in heard] + caplog.messages == []

    return block


@pytest.fixture
def exported(tmp_path):
    """Exports assets as `asset.usda` into a new folder. Gives the folder and the notes."""

    def run(*assets, to="newton", **scene):
        folder = tmp_path / f"export{len(list(tmp_path.glob('export*')))}"
        write_assets(folder / "asset.usda", assets, **scene)
        result = export(folder / "asset.usda", [to], folder)
        assert not result.errors
        return folder, result.notes

    return run


@pytest.fixture(scope="session")
def sample():
    """A small pinned asset of a kind, half a metre up: at rest or bent, and turned about a skew axis."""

    def make(kind, draped=False, degrees=0):
        if kind == "cloth":
            asset = meshing.strip(0.12, 0.06, 4, clamped_cells=1).cloth("sheet", presets.material("cotton_plain"))
        elif kind == "volume":
            points, tetrahedra = volume_meshing.cuboid((0.12, 0.06, 0.06), edge_refinement=2)
            pin = (points[:, 0] < -0.059) * 1.0
            material = presets.material("foam")
            asset = Volume(
                name="block", points=points, rest_points=points, tetrahedra=tetrahedra, material=material, pin=pin
            )
        else:
            points = np.outer(np.linspace(0, 0.24, 9), [1, 0, 0])
            pin = (np.arange(9) < 2) * 1.0
            asset = Cable(name="cord", points=points, rest_points=points, material=presets.material("rope"), pin=pin)
        if draped:
            x, y, z = asset.points.T
            bent = np.column_stack([(0.3 + z) * np.sin(x / 0.3), y, (0.3 + z) * np.cos(x / 0.3) - 0.3])
            roll = {"roll": np.linspace(0, 0.4, 8)} if kind == "cable" else {}
            asset = dataclasses.replace(asset, points=bent, **roll)
        pose = translation(0.2, -0.1, 0.5)
        pose[:3, :3] = Rotation.from_rotvec(np.radians(degrees) * np.array([0.6, 0.48, 0.64])).as_matrix()
        return asset.moved(pose)

    return make
