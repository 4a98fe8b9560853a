"""Views in a captured graph and on a tape. Warp captures graphs on the CPU too."""

import drapelab as dl
import numpy as np
import pytest
import warp as wp


def test_a_graph_replays_with_new_indices_and_values(tiny, even, noise):
    model, view = tiny.cloths(even)
    state, values = model.state(), wp.zeros((3, 4), dtype=wp.vec3, requires_grad=True)
    mask, indices = wp.zeros(3, dtype=bool), wp.array([-1, -1], dtype=wp.int32)

    def work():
        view.set_mask_from_indices(mask, indices)
        view.set_particle_velocities(state, values, mask=mask)
        return view.get_particle_velocities(state), view.get_mean_velocities(state)

    warm = work()
    with wp.ScopedCapture(device=model.device) as capture:
        read, means = work()
    assert read is warm[0] and means is warm[1]
    expected = np.zeros((3, 4, 3), np.float32)
    for rows in ([2, -1], [0, 1]):
        indices.assign(np.array(rows, np.int32))
        values.assign(fresh := noise(3, 4, 3))
        assert np.array_equal(read.numpy(), expected)
        wp.capture_launch(capture.graph)
        expected[np.isin(range(3), rows)] = fresh[np.isin(range(3), rows)]
        assert np.array_equal(read.numpy(), expected)
        assert means.numpy() == pytest.approx(expected.mean(axis=1), abs=1e-6)


def test_capture_refuses_the_host_and_keeps_its_own_buffers(tiny):
    model, view = tiny.cloths(False)
    state, values, mask = model.state(), wp.zeros((3, 4), dtype=wp.vec3), wp.zeros(3, dtype=bool)
    view.get_particle_velocities(state)
    with wp.ScopedCapture(device=model.device) as capture:
        for call in (
            lambda: view.set_particle_positions(state, np.zeros((3, 4, 3))),
            lambda: view.set_particle_positions(state, values, mask=[True] * 3),
            lambda: view.set_mask_from_indices(mask, [0]),
        ):
            with pytest.raises(RuntimeError, match="host"):
                call()
        inside = view.get_particle_positions(state)
    assert view.get_particle_positions(state).ptr != inside.ptr
    wp.capture_launch(capture.graph)
    assert inside.numpy()[:, 0, 2].tolist() == [0, 1, 2]


def test_setters_allocate_nothing_for_device_inputs(tiny, monkeypatch):
    model, view = tiny.cloths(False)
    state, mask = model.state(requires_grad=True), wp.ones(3, dtype=bool)
    values = wp.zeros((3, 4), dtype=wp.vec3, requires_grad=True)
    view.set_particle_positions(state, values, mask=mask)
    monkeypatch.setattr(wp.array, "_init_new", lambda *args, **kwargs: pytest.fail("an array was allocated"))
    view.set_particle_positions(state, values, mask=mask)
    view.reset(state, mask=mask)


def check_gradients(function, inputs, noise):
    """The tape's gradient of a random sum of the outputs, against central differences."""
    with wp.Tape() as tape:
        output = function()
    weights = noise(*output.numpy().shape)
    tape.backward(grads={output: wp.array(weights, dtype=output.dtype)})
    for array in inputs:
        gradient, start = array.grad.numpy().copy(), array.numpy().copy()
        assert gradient.any()
        for direction in noise(3, *start.shape):
            ends = []
            for sign in (1, -1):
                array.assign(start + sign * 0.01 * direction)
                ends.append((function().numpy().astype(float) * weights).sum())
            assert (ends[0] - ends[1]) / 0.02 == pytest.approx((gradient * direction).sum(), rel=2e-3, abs=5e-3)
        array.assign(start)


@pytest.mark.parametrize("getter", ["get_particle_positions", "get_nodal_state", "get_mean_positions"])
def test_reads_pass_gradients_to_the_state(tiny, even, noise, getter):
    model, view = tiny.cloths(even)
    state = model.state(requires_grad=True)
    check_gradients(lambda: getattr(view, getter)(state), [state.particle_q], noise)
    assert not state.particle_q.grad.numpy()[4:8].any()


@pytest.mark.parametrize("name", ["particle_positions", "particle_velocities", "nodal_state", "pin_targets"])
def test_masked_writes_pass_gradients_to_the_values_that_stay(tiny, even, noise, name):
    model, view = tiny.cloths(even)
    state, mask = model.state(requires_grad=True), wp.array([True, False, True], dtype=bool)
    get, put = getattr(view, f"get_{name}"), getattr(view, f"set_{name}")
    first, second = (wp.clone(get(state), requires_grad=True) for _ in range(2))

    def overwrite():
        put(state, first)
        put(state, second, mask=mask)
        return get(state)

    check_gradients(overwrite, [first, second], noise)
    assert not first.grad.numpy()[[0, 2]].any() and not second.grad.numpy()[1].any()


def test_offsets_and_segments_have_gradients(tiny, noise):
    model = tiny.model([tiny.cloth(), tiny.cable(), tiny.cable("other"), tiny.cable(), tiny.cable()])
    cloth, cables = dl.DeformableSurfaceView(model, "*"), dl.DeformableCurveView(model, "cable")
    state = model.state(requires_grad=True)
    points, poses, speeds, shifts, turns = (
        wp.array(values, dtype=dtype, requires_grad=True)
        for values, dtype in (
            (noise(3, 4, 3), wp.vec3),
            (noise(3, 3, 7), wp.transform),
            (noise(3, 3, 6), wp.spatial_vector),
            (noise(3, 3), wp.vec3),
            (noise(3, 4) + 2, wp.quat),
        )
    )

    def place():
        cables.set_body_transforms(state, cables.transform_segment_pose(poses, shifts, turns))
        return cables.get_body_transforms(state)

    def push():
        cables.set_body_velocities(state, speeds, indices=[2, 0, 1])
        return cables.get_body_velocities(state)

    check_gradients(lambda: cloth.transform_nodal_pos(points, shifts, turns), [points, shifts, turns], noise)
    shifts.grad.zero_()
    turns.grad.zero_()
    check_gradients(place, [poses, shifts, turns], noise)
    check_gradients(push, [speeds], noise)


def test_the_targets_that_go_along_with_positions_have_gradients(tiny, noise):
    model = tiny.model([tiny.cloth(), tiny.cable()])
    state = model.state(requires_grad=True)
    cloth, cable = dl.DeformableSurfaceView(model, "*"), dl.DeformableCurveView(model, "*")
    points = wp.array(noise(1, 4, 3), dtype=wp.vec3, requires_grad=True)
    poses = wp.array(noise(1, 3, 7) + 1, dtype=wp.transform, requires_grad=True)
    check_gradients(
        lambda: cloth.set_particle_positions(state, points) or cloth.get_pin_targets(state), [points], noise
    )
    check_gradients(lambda: cable.set_body_transforms(state, poses) or cable.get_pin_targets(state), [poses], noise)


def test_a_models_masses_and_defaults_have_gradients_and_its_flags_none(tiny, even, noise):
    model, view = tiny.cloths(even, requires_grad=True)
    state = model.state()
    model.particle_inv_mass.fill_(1.0)
    check_gradients(lambda: view.get_particle_inv_masses(model), [model.particle_inv_mass], noise)
    check_gradients(lambda: view.reset(state) or view.get_particle_positions(state), [model.particle_q], noise)
    assert view.get_particle_flags(model).grad is None


def test_a_getter_follows_the_gradients_storage(tiny, even):
    model, view = tiny.cloths(even)
    state = model.state()
    assert not view.get_particle_positions(state).requires_grad
    state.particle_q.requires_grad = True
    first = view.get_particle_positions(state)
    assert np.shares_memory(first.grad.numpy(), state.particle_q.grad.numpy()) == even
    state.particle_q.grad.zero_()
    assert view.get_particle_positions(state) is first
    state.particle_q.grad = wp.zeros_like(state.particle_q, requires_grad=False)
    assert view.get_particle_positions(state) is not first


def test_a_forward_and_backward_pass_replay_together(tiny, even):
    model, view = tiny.cloths(even)
    state, mask = model.state(requires_grad=True), wp.ones(3, dtype=bool)
    values, seed = wp.zeros((3, 4), dtype=wp.vec3, requires_grad=True), wp.ones(3, dtype=wp.vec3)

    def both():
        values.grad.zero_()
        state.particle_q.grad.zero_()
        with wp.Tape() as tape:
            view.set_particle_positions(state, values, mask=mask)
            means = view.get_mean_positions(state)
        tape.backward(grads={means: seed})

    both()
    with wp.ScopedCapture(device=model.device) as capture:
        both()
    for chosen in ([True, False, False], [False, True, True]):
        mask.assign(np.array(chosen))
        wp.capture_launch(capture.graph)
        assert values.grad.numpy()[:, 0, 0].tolist() == [0.25 * each for each in chosen]
