"""Getters and setters."""

import gc
import weakref

import drapelab as dl
import numpy as np
import pytest
import warp as wp
from scipy.spatial.transform import Rotation


def booleans(*values):
    return wp.array(values, dtype=bool, device="cpu")


def snapshot(state):
    return [value.numpy().tobytes() for value in vars(state).values() if isinstance(value, wp.array)]


def test_a_getter_copies_only_where_the_spacing_is_uneven(tiny, even):
    model, view = tiny.cloths(even)
    state = model.state()
    assert view.starts("particle").numpy().tolist() == [0, 8, 16 if even else 20]
    positions = view.get_particle_positions(state)
    assert (positions.shape, positions.dtype, positions.numpy().shape) == ((3, 4), wp.vec3, (3, 4, 3))
    assert positions.numpy()[:, :, 2].tolist() == [[0] * 4, [1] * 4, [2] * 4]
    assert np.shares_memory(positions.numpy(), state.particle_q.numpy()) == even
    assert view.get_particle_positions(state) is positions
    assert view.get_particle_positions(model).ptr != positions.ptr


def test_saved_defaults_reset_all_or_the_masked_objects(tiny, even, noise):
    model, view = tiny.cloths(even)
    state = model.state()
    positions, velocities = wp.clone(view.get_particle_positions(model)), wp.clone(view.get_particle_velocities(model))
    for mask, chosen in ((booleans(False, False, False), []), (booleans(True, False, True), [0, 2]), (None, [0, 1, 2])):
        expected = noise(2, model.particle_count, 3)
        state.particle_q.assign(expected[0])
        state.particle_qd.assign(expected[1])
        view.set_particle_positions(state, positions, mask=mask)
        view.set_particle_velocities(state, velocities, mask=mask)
        for row in chosen:
            own = slice(*view.ranges("particle")[row])
            expected[0, own], expected[1, own] = model.particle_q.numpy()[own], 0
        assert np.array_equal([state.particle_q.numpy(), state.particle_qd.numpy()], expected)


def test_masks_may_be_strided_or_on_the_host_and_are_left_alone(tiny, noise):
    model, view = tiny.cloths(True)
    values, wide = wp.array(noise(3, 4, 3), dtype=wp.vec3), booleans(True, True, False, True, True, False)
    before = values.numpy().copy()
    for mask in (wide[::2], [True, False, True], np.array([True, False, True])):
        view.set_particle_velocities(state := model.state(), values, mask=mask)
        assert np.array_equal(view.get_particle_velocities(state).numpy(), before * [[[1]], [[0]], [[1]]])
    assert wide.numpy().tolist() == [True, True, False, True, True, False] and np.array_equal(values.numpy(), before)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda: {"mask": [True, False]}, r"mask has shape \(2,\).*\(3,\)"),
        (lambda: {"mask": booleans(*[True] * 12)}, r"mask has shape \(12,\)"),
        (lambda: {"mask": wp.ones((3, 1), dtype=bool)}, r"mask has shape \(3, 1\)"),
        (lambda: {"mask": True}, r"mask has shape \(\)"),
        (lambda: {"mask": [1, 0, 1]}, "not Boolean"),
        (lambda: {"mask": wp.ones(3, dtype=int)}, "mask of dtype int32"),
        (lambda: {"mask": [True] * 3, "indices": [0]}, "both"),
        (lambda: {"indices": [0, 1, 1]}, "repeat"),
        (lambda: {"indices": [0, 1]}, r"give shape \(2, 4, 3\)"),
        (lambda: {"values": np.ones((2, 4, 3)), "mask": [False] * 3}, r"shape \(2, 4, 3\)"),
        (lambda: {"values": wp.ones((2, 4), dtype=wp.vec3), "mask": [True, False, True]}, r"shape \(2, 4\)"),
        (lambda: {"values": wp.ones(12, dtype=wp.vec3)}, r"shape \(12,\)"),
        (lambda: {"values": wp.ones((3, 4), dtype=wp.vec3d)}, "dtype"),
        (lambda: {"values": [[1, 2], [3]]}, "numbers"),
        (lambda: {"values": None}, "numbers"),
    ],
)
def test_bad_arguments_name_the_object_and_change_nothing(tiny, arguments, cause):
    model, view = tiny.cloths(True)
    before = snapshot(state := model.state())
    with pytest.raises(dl.InputError, match=f"DeformableSurfaceView of 'cloth': .*{cause}"):
        view.set_particle_positions(state, **{"values": np.ones((3, 4, 3))} | arguments())
    assert snapshot(state) == before


def test_indices_replace_a_mask(tiny):
    _, view = tiny.cloths(True)
    mask = booleans(False, True, False)
    for indices, expected in (
        ([2, 0, 2], [True, False, True]),
        ([], [False, False, False]),
        (np.array([1]), [False, True, False]),
        (wp.array([-1, 2, 3, -1], dtype=wp.int32), [False, False, True]),
    ):
        view.set_mask_from_indices(mask, indices)
        assert mask.numpy().tolist() == expected
    for indices, error in (
        *[(bad, ValueError) for bad in ([0, 3], [-1], wp.zeros(1, dtype=wp.int64), wp.zeros((1, 1), dtype=wp.int32))],
        *[(bad, TypeError) for bad in ([True], np.array([True]), [1.0], 1)],
    ):
        with pytest.raises(error):
            view.set_mask_from_indices(mask, indices)
        assert mask.numpy().tolist() == [False, False, True]
    with pytest.raises(TypeError):
        view.set_mask_from_indices([False] * 3, [0])


def test_world_ids_reset_both_of_two_states(tiny, even):
    model, view = tiny.cloths(even)
    assert view.worlds == list(range(model.world_count))
    default, states = wp.clone(view.get_particle_positions(model)), (model.state(), model.state())
    mask = wp.zeros(view.count, dtype=bool, device=model.device)
    view.set_mask_from_indices(mask, wp.array([0, 2], dtype=wp.int32, device=model.device))
    for state in states:
        state.particle_q.fill_(7.0)
    for state in states:
        assert (view.get_particle_positions(state).numpy() == 7).all()
        view.set_particle_positions(state, default, mask=mask)
        assert view.get_particle_positions(state).numpy()[:, 0, 2].tolist() == [0, 7, 2]


def test_the_cables_of_one_world_are_stopped_through_its_range(tiny):
    model = tiny.model(*[[tiny.cable("cable_a"), tiny.cable("cable_b"), tiny.cloth()]] * 3)
    cables, state = dl.DeformableCurveView(model, "cable*"), model.state()
    assert cables.get_body_transforms(state).numpy().shape == (6, 3, 7)
    assert dl.DeformableSurfaceView(model, "cloth*").get_particle_positions(state).shape == (3, 4)
    cables.set_body_velocities(state, np.ones((6, 3, 6)))
    mask = wp.zeros(cables.count, dtype=bool, device=model.device)
    cables.set_mask_from_indices(mask, range(*cables.deformable_object_ranges()[1]))
    still = wp.zeros(cables.get_body_velocities(state).shape, dtype=wp.spatial_vector, device=model.device)
    cables.set_body_velocities(state, still, mask=mask)
    assert cables.get_body_velocities(state).numpy().mean(axis=(1, 2)).tolist() == [1, 1, 0, 0, 1, 1]


def test_properties_come_from_the_model(tiny):
    model = tiny.model([dl.pinned(tiny.cloth(), [1]), tiny.volume()], [tiny.cloth()])
    cloths, volumes = dl.DeformableSurfaceView(model, "*"), dl.DeformableVolumeView(model, "*")
    inverse, flags = cloths.get_particle_inv_masses(model), cloths.get_particle_flags(model)
    assert (inverse.dtype, flags.dtype, inverse.shape, flags.shape) == (wp.float32, wp.int32, (2, 4), (2, 4))
    assert inverse.numpy() == pytest.approx(np.array([[1500, 0, 3000, 1500], [1500, 3000, 3000, 1500]]))
    assert (flags.numpy() & dl.ParticleFlags.ACTIVE).tolist() == [[1, 0, 1, 1], [1, 1, 1, 1]]
    assert volumes.get_particle_inv_masses(model).numpy() == pytest.approx(24)
    with pytest.raises(TypeError, match="pass a Model"):
        cloths.get_particle_flags(model.state())


def test_host_values_are_reshaped_and_the_model_is_a_target_too(tiny):
    model, view = tiny.cloths(False)
    old = model.state()
    view.set_particle_velocities(model, list(range(36)))
    assert view.get_particle_velocities(model.state()).numpy()[1, 0].tolist() == [12, 13, 14]
    assert not old.particle_qd.numpy().any()
    view.reset(old, indices=[1, 1])
    assert view.get_particle_velocities(old).numpy()[:, 0, 0].tolist() == [0, 12, 0]


def test_values_must_not_share_the_targets_storage(tiny):
    model, view = tiny.cloths(True)
    state = model.state()
    with pytest.raises(ValueError, match=r"wp\.clone"):
        view.set_particle_positions(state, view.get_particle_positions(state))
    view.set_particle_velocities(state, view.get_particle_positions(state))
    assert np.array_equal(view.get_particle_velocities(state).numpy(), view.get_particle_positions(state).numpy())


def test_a_replaced_array_is_followed_and_checked(tiny, even, noise):
    model, view = tiny.cloths(even)
    state, values = model.state(), noise(60, 3)
    old = view.get_particle_positions(state)
    state.particle_q = wp.array(values, dtype=wp.vec3)[::2]
    assert np.array_equal(view.get_particle_positions(state).numpy()[1], values[16:24:2])
    assert (old.numpy()[1, :, 2] == 1).all()
    view.set_particle_positions(state, np.zeros(36))
    assert not state.particle_q.numpy()[8:12].any() and state.particle_q.numpy()[12:16].all()
    for wrong in (wp.zeros(19, dtype=wp.vec3), wp.zeros(30, dtype=wp.vec3d), wp.zeros((30, 1), dtype=wp.vec3), None):
        state.particle_q = wrong
        with pytest.raises(ValueError, match="particle_q"):
            view.get_particle_positions(state)


def test_results_outlive_their_state_and_a_view_keeps_its_model(tiny, even):
    model, view = tiny.cloths(even)
    state = model.state()
    positions, alive = view.get_particle_positions(state), (weakref.ref(state), weakref.ref(model))
    del state, model
    gc.collect()
    assert alive[0]() is None and alive[1]() is view.model
    assert positions.numpy()[:, 0, 2].tolist() == [0, 1, 2]


def test_nodal_state_and_means(tiny, even, noise):
    model, view = tiny.cloths(even)
    state, values = model.state(), noise(3, 4, 6)
    view.set_nodal_state(state, values)
    assert np.array_equal(view.get_nodal_state(state).numpy(), values)
    assert np.array_equal(view.get_particle_velocities(state).numpy(), values[..., 3:])
    assert view.get_mean_positions(state).numpy() == pytest.approx(values[..., :3].mean(axis=1), abs=1e-6)
    assert view.get_mean_velocities(state).numpy() == pytest.approx(values[..., 3:].mean(axis=1), abs=1e-6)
    for indices, rows in (([2, 0], values[:2]), (wp.array([2, 0, -1], dtype=wp.int32), values)):
        view.set_nodal_state(state := model.state(), rows, indices=indices)
        expected = [values[1], view.get_nodal_state(model).numpy()[1], values[0]]
        assert np.array_equal(view.get_nodal_state(state).numpy(), expected)


def test_means_and_reset_serve_objects_of_different_sizes(tiny):
    model = tiny.model([tiny.cloth(), tiny.cloth(columns=3, height=1.0), tiny.volume()])
    view, state = dl.DeformableSurfaceView(model, "*"), model.state()
    state.particle_q.fill_(5.0)
    view.reset(state, mask=[True, False])
    assert view.get_mean_positions(state).numpy() == pytest.approx(np.array([[0.05, 0.05, 0], [5, 5, 5]]))


def test_a_pose_offset_turns_about_the_mean(tiny, noise):
    model = tiny.model([tiny.cloth(), tiny.cable()])
    points, shifts, turns = noise(2, 4, 3), noise(2, 3), Rotation.from_quat(noise(2, 4))
    moved = dl.DeformableSurfaceView(model, "*").transform_nodal_pos(points, shifts, turns.as_quat()).numpy()
    for row, mean in enumerate(points.mean(axis=1)):
        assert moved[row] == pytest.approx(turns[row].apply(points[row] - mean) + mean + shifts[row], abs=1e-5)
    cables, state = dl.DeformableCurveView(model, "*"), model.state()
    poses = cables.transform_segment_pose(cables.get_body_transforms(model), (0, 0, 1), (0, 0, 0.5**0.5, 0.5**0.5))
    assert Rotation.from_quat(poses.numpy()[0, :, 3:]).apply((0, 0, 1)) == pytest.approx(np.eye(3)[[1, 1, 1]], abs=1e-6)
    cables.set_body_transforms(state, poses)
    along_y = np.linspace((0.15, -0.15, 1), (0.15, 0.15, 1), 4)
    assert cables.get_pin_targets(state).numpy()[0] == pytest.approx(along_y, abs=1e-6)
