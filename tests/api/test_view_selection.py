"""Which objects a view selects, and how it maps rows to worlds and to elements."""

import re

import drapelab as dl
import numpy as np
import pytest
from drapelab import DeformableCurveView, DeformableSurfaceView, DeformableVolumeView

Kind = dl.Model.AttributeFrequency


@pytest.fixture(scope="module")
def mixed(tiny):
    ends = [tiny.cloth(), tiny.cable()]
    middle = [tiny.cloth(), tiny.cable("cable_0"), tiny.cable("cable_1"), tiny.volume(), tiny.cable("cable_2")]
    return tiny.model(ends, middle, ends)


def test_a_glob_finds_each_family_under_any_path(tiny):
    model = tiny.model(
        *[
            [tiny.cable(f"/{w}/gripper_cable"), tiny.cloth(f"/{w}/table_cloth"), tiny.volume(f"/{w}/soft_toy")]
            for w in "ab"
        ]
    )
    assert DeformableCurveView(model, "*/gripper_cable").labels == ["/a/gripper_cable", "/b/gripper_cable"]
    assert DeformableSurfaceView(model, "*/table_cloth").labels == ["/a/table_cloth", "/b/table_cloth"]
    assert DeformableVolumeView(model, "*").labels == ["/a/soft_toy", "/b/soft_toy"]
    with pytest.raises(KeyError, match="table_cloth"):
        DeformableVolumeView(model, "*/table_cloth")


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [
        (["cable_2", "cable_[02]", "nothing"], ["cable_0", "cable_2"]),
        (re.compile(r"cable_\d"), ["cable_0", "cable_1", "cable_2"]),
        (re.compile("cable"), ["cable", "cable"]),
        ([0, 2], ["cable", "cable_1"]),
    ],
)
def test_lists_and_expressions_select_in_the_models_order(mixed, pattern, labels):
    assert DeformableCurveView(mixed, pattern).labels == labels


def test_indices_count_in_the_familys_labels(tiny):
    model = tiny.model([tiny.cloth("a"), tiny.volume(), tiny.cloth("b")], [tiny.cloth("c", height=2.0)])
    view = DeformableSurfaceView(model, [0, 2])
    assert view.labels == [model.surface_label[0], model.surface_label[2]] == ["a", "c"]
    assert view.get_particle_positions(model).numpy()[:, 0, 2].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("pattern", "error"),
    [
        *[(indices, ValueError) for indices in ([2, 0], [1, 1], [0, 3], [-1, 0])],
        *[(pattern, TypeError) for pattern in ([True], [0, "cloth"], [0.0], 0, None)],
        *[(pattern, KeyError) for pattern in ([], "Cloth", "cable", re.compile("clo"))],
    ],
)
def test_a_bad_pattern_is_refused(mixed, pattern, error):
    with pytest.raises(error, match="DeformableSurfaceView"):
        DeformableSurfaceView(mixed, pattern)


def test_families_share_a_label_and_keep_their_own_elements(tiny):
    model = tiny.model([tiny.volume("object"), tiny.cloth("object")], [tiny.cloth("object"), tiny.volume("object")])
    cloths, volumes = DeformableSurfaceView(model, "object"), DeformableVolumeView(model, "object")
    assert cloths.ranges(Kind.TRIANGLE) == [(0, 2), (2, 4)] and cloths.ranges(Kind.EDGE) == [(0, 5), (5, 10)]
    assert volumes.ranges(Kind.TETRAHEDRON) == [(0, 1), (1, 2)]
    assert cloths.ranges(Kind.PARTICLE) == cloths.ranges("particle") == [(4, 8), (8, 12)]
    assert cloths.element_count(Kind.PARTICLE) == cloths.particle_count == 4
    assert cloths.starts(Kind.PARTICLE).numpy().tolist() == [4, 8]
    assert (
        set(model.tri_indices.numpy()[2:4].ravel()) == set(model.edge_particles.numpy()[5:].ravel()) == {8, 9, 10, 11}
    )
    assert model.tet_indices.numpy()[1].tolist() == [12, 13, 14, 15]
    for view, kind in ((cloths, Kind.TETRAHEDRON), (volumes, Kind.TRIANGLE), (cloths, "body"), (cloths, "PARTICLE")):
        with pytest.raises(ValueError, match="choose particle"):
            view.ranges(kind)
    with pytest.raises(TypeError):
        cloths.ranges(9)


def test_rows_go_by_world_and_skip_other_families(mixed):
    cables = DeformableCurveView(mixed, "cable*")
    assert cables.labels == ["cable", "cable_0", "cable_1", "cable_2", "cable"]
    assert cables.worlds == cables.worlds_device.numpy().tolist() == [0, 1, 1, 1, 2]
    assert cables.deformable_object_ranges() == [(0, 1), (1, 4), (4, 5)]
    assert cables.deformable_object_boundaries.numpy().tolist() == [0, 1, 4, 5]
    assert cables.labels[slice(*cables.deformable_object_ranges()[1])] == ["cable_0", "cable_1", "cable_2"]
    assert cables.ranges(Kind.BODY)[2] == (6, 9) and cables.ranges(Kind.JOINT)[2] == (4, 6)
    assert mixed.joint_bodies.numpy()[4:6].tolist() == [[6, 7], [7, 8]]
    assert (cables.count, cables.count_per_world, cables.body_count) == (5, None, 3)
    cables.worlds[0] = 2
    assert cables.worlds_device.numpy()[0] == 0 and cables.deformable_object_ranges()[0] == (0, 1)


def test_a_world_with_no_match_keeps_its_place(tiny):
    pair = [tiny.cloth(), tiny.cloth()]
    view = DeformableSurfaceView(tiny.model(pair, [], pair), "cloth")
    assert view.count == 4 and view.worlds == view.worlds_device.numpy().tolist() == [0, 0, 2, 2]
    assert view.deformable_object_ranges() == [(0, 2), (2, 2), (2, 4)] and view.count_per_world is None
    assert DeformableSurfaceView(tiny.model(pair, pair), "cloth").count_per_world == 2
    assert DeformableSurfaceView(tiny.model(pair, [tiny.cable()]), "cloth").count_per_world is None


def test_global_objects_have_a_view_of_their_own(tiny):
    shared = dl.Scene(assets=(tiny.cloth("awning"), tiny.cloth("awning")))
    model = tiny.model([tiny.cloth()], [tiny.cloth()], [tiny.cloth()], shared=shared)
    view = DeformableSurfaceView(model, "awning")
    assert view.worlds == view.worlds_device.numpy().tolist() == [-1, -1]
    assert view.deformable_object_ranges() == [(0, 2)] and view.count_per_world == view.count == 2
    with pytest.raises(ValueError, match="global"):
        DeformableSurfaceView(model, "*")
    assert (model.world_count, model.surface_count, model.curve_label) == (3, 5, [])
    assert model.surface_world.numpy().tolist() == [0, 1, 2, -1, -1]
    assert model.surface_particle_start.numpy()[3] == 12 and model.surface_tri_end.numpy()[4] == 10


def test_different_sizes_have_ranges_but_need_a_view_each(tiny):
    model = tiny.model(*[[tiny.cable("cable_10_segments", 10), tiny.cable("cable_30_segments", 30)]] * 2)
    state = model.state()
    assert DeformableCurveView(model, "cable_10_segments*").get_body_transforms(state).shape == (2, 10)
    assert DeformableCurveView(model, "cable_30_segments*").get_body_transforms(state).shape == (2, 30)
    both = DeformableCurveView(model, "*")
    assert both.body_count is None and both.ranges("body") == [(0, 10), (10, 40), (40, 50), (50, 80)]
    with pytest.raises(ValueError, match=r"cable_10_segments.*\(10, 30\)"):
        both.get_body_transforms(state)
    with pytest.raises(ValueError, match="differ"):
        both.set_body_velocities(state, np.zeros((4, 10, 6)), mask=[True, False, True, False])


def test_only_the_kind_that_is_read_must_match(tiny):
    model = tiny.model([tiny.cloth(columns=6, rows=2), tiny.cloth(columns=4, rows=3)])
    view = DeformableSurfaceView(model, "cloth")
    assert view.element_count("triangle") is None and view.get_particle_positions(model).shape == (2, 12)
