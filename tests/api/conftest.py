"""The smallest assets of each kind, and models made of them."""

import drapelab as dl
import numpy as np
import pytest
import warp as wp


class Tiny:
    floor = dl.Collider(name="floor", shape=dl.Plane())
    fabric = dl.Fabric(areal_density=0.2, tensile_stiffness=500.0, bending_rigidity=2e-5)

    def cloth(self, name="cloth", columns=2, rows=2, height=0.0):
        """A grid 0.1 m square, numbered row by row."""
        x, y = np.meshgrid(np.linspace(0, 0.1, columns), np.linspace(0, 0.1, rows))
        points = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, height)])
        first = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
        triangles = np.vstack([first + np.array(c) for c in ([0, 1, columns + 1], [0, columns + 1, columns])])
        return dl.Cloth(name=name, material=self.fabric, points=points, rest_points=points, triangles=triangles)

    def volume(self, name="volume"):
        points = 0.1 * np.vstack([np.zeros(3), np.eye(3)])
        material = dl.VolumeMaterial(youngs_modulus=1e5)
        return dl.Volume(name=name, material=material, points=points, rest_points=points, tetrahedra=np.arange(4)[None])

    def cable(self, name="cable", segments=3):
        material = dl.CableMaterial(thickness=0.005, stretch_stiffness=1e7)
        return dl.cable(np.linspace((0, 0, 0), (0.3, 0, 0), segments + 1), material=material, name=name)

    def model(self, *worlds, **options):
        return dl.Model([dl.Scene(assets=tuple(assets)) for assets in worlds], device="cpu", **options)

    def cloths(self, even, **options):
        """Three four-particle cloths that start at particles 0, 8 and 16, or else at 0, 8 and 20."""
        gaps = (1, 1, 0) if even else (1, 2, 0)
        worlds = [[self.cloth(height=world), *[self.volume()] * gap] for world, gap in enumerate(gaps)]
        model = self.model(*worlds, **options)
        return model, dl.DeformableSurfaceView(model, "cloth")


@pytest.fixture(scope="session")
def tiny():
    return Tiny()


@pytest.fixture(params=[True, False], ids=["even", "uneven"])
def even(request):
    return request.param


@pytest.fixture
def noise():
    random = np.random.default_rng(0)
    return lambda *shape: random.normal(size=shape).astype(np.float32)


@pytest.fixture(autouse=True)
def _arrays_on_the_cpu():
    with wp.ScopedDevice("cpu"):
        yield
