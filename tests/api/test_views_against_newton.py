"""The same calls on Newton's views and on ours give the same answers."""

import re

import drapelab as dl
import numpy as np
import pytest
import warp as wp

newton = pytest.importorskip("newton")
selection = pytest.importorskip("newton.selection")
pytestmark = pytest.mark.slow

WORLDS = [["towel", "rag"], ["sheet"], ["rag", "rag_2", "towel"], ["towel"]]


@pytest.fixture(scope="module")
def models(tiny):
    builder, cloth = newton.ModelBuilder(), tiny.cloth()
    for labels in WORLDS:
        builder.begin_world()
        for label in labels:
            builder.add_cloth_mesh(
                pos=wp.vec3(),
                rot=wp.quat_identity(),
                scale=1.0,
                vel=wp.vec3(),
                vertices=[wp.vec3(*point) for point in cloth.points],
                indices=cloth.triangles.ravel().tolist(),
                density=cloth.material.areal_density,
                label=label,
            )
        builder.end_world()
    return builder.finalize(device="cpu"), tiny.model(*[[tiny.cloth(label) for label in labels] for labels in WORLDS])


def answers(view, model):
    kinds = newton.Model.AttributeFrequency
    state, mask = model.state(), wp.zeros(view.count, dtype=bool, device="cpu")
    view.set_mask_from_indices(mask, [view.count - 1, 0, 0])
    view.set_particle_velocities(state, np.arange(view.count * 12), mask=mask)
    arrays = view.worlds_device, view.deformable_object_boundaries, state.particle_qd, view.get_particle_flags(model)
    return [
        (view.labels, view.worlds, view.count, view.count_per_world, view.deformable_object_ranges()),
        [(view.ranges(kind), view.element_count(kind)) for kind in (kinds.PARTICLE, kinds.TRIANGLE, kinds.EDGE)],
        [array.numpy().tolist() for array in (*arrays, view.get_particle_positions(state))],
        view.get_particle_inv_masses(model).numpy().round(1).tolist(),
    ]


@pytest.mark.parametrize("pattern", ["*", "towel", ["rag_?", "towel"], re.compile("rag"), [1, 3, 5]], ids=str)
def test_surface_views_agree(models, pattern):
    theirs, ours = models
    expected = answers(selection.DeformableSurfaceView(theirs, pattern), theirs)
    assert answers(dl.DeformableSurfaceView(ours, pattern), ours) == expected


@pytest.mark.parametrize("name", ["DeformableSurfaceView", "DeformableVolumeView", "DeformableCurveView"])
def test_no_method_is_missing(name):
    assert {each for each in dir(getattr(selection, name)) if each[0] != "_"} <= set(dir(getattr(dl, name)))
