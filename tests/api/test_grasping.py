"""Pins, and the state of volumes and cables, as the solver takes them from a view."""

import dataclasses

import drapelab as dl
import numpy as np
import pytest
import warp as wp
from scipy.spatial.transform import Rotation

VIEWS = {"cloth": dl.DeformableSurfaceView, "volume": dl.DeformableVolumeView, "cable": dl.DeformableCurveView}


def start(asset, count=2, **options):
    model = dl.Model([dl.Scene(assets=(asset,), air_density=0, **options)] * count, device="cpu")
    return dl.Solver(model), model.state(), VIEWS[asset.kind](model, "*")


def points(solver, world):
    return solver.scene(world).assets[0].points


@pytest.mark.parametrize("kind", VIEWS)
def test_one_world_grasps_moves_and_releases(tiny, kind):
    asset = getattr(tiny, kind)()
    solver, state, view = start(asset, 3)
    solver.step(state)
    caught = points(solver, 1)[0]
    view.set_pin_weights(state, [[1, 0, 0, 0]] * 2, indices=[1, 2])
    solver.step(state)
    assert points(solver, 1)[0] == pytest.approx(caught, abs=1e-12)
    for _ in range(2):
        targets = view.get_pin_targets(state).numpy() + np.array([0.01, 0, 0.02])
        view.set_pin_targets(state, targets, mask=[True, True, False])
        solver.step(state)
    assert points(solver, 1)[0] == pytest.approx(caught + np.array([0.02, 0, 0.04]), abs=1e-7)
    assert points(solver, 2)[0] == pytest.approx(caught, abs=1e-12)
    fall = (points(solver, 0) - asset.points)[:, 2]
    assert fall == pytest.approx(-9.81 * (4 / 24) ** 2 / 2, rel=0.02)
    view.set_pin_weights(state, np.zeros((1, 4)), indices=[1])
    heights = []
    for _ in range(4):
        solver.step(state)
        heights.append(np.average(points(solver, 1)[:, 2], weights=asset.vertex_masses))
    assert np.diff(heights, 2)[-1] * 24**2 == pytest.approx(-9.81, rel=0.02)
    view.reset(state, indices=[2])
    solver.step(state)
    assert not view.get_pin_weights(state).numpy().any() and points(solver, 2)[0, 2] == pytest.approx(
        caught[2], abs=1e-6
    )


@pytest.mark.parametrize("kind", VIEWS)
def test_a_reset_gives_back_the_pins_that_were_released(tiny, kind):
    asset = dl.pinned(getattr(tiny, kind)(), [0, 1])
    solver, state, view = start(asset)
    view.set_pin_weights(state, [[0, 0, 0, 1]], indices=[1])
    solver.step(state)
    expected = points(solver, 0)
    assert points(solver, 1)[1, 2] < -0.001
    solver.step(state)
    view.reset(state, indices=[1])
    solver.step(state)
    assert points(solver, 1) == pytest.approx(expected, abs=1e-9)


def test_a_target_that_follows_a_write_of_positions_leads_from_there(tiny):
    solver, state, view = start(dl.pinned(tiny.cloth(), [0, 1]))
    home = view.get_particle_positions(solver.model).numpy()
    view.set_particle_positions(state, home + np.array([0, 0, 0.01]))
    view.set_pin_targets(state, home, mask=[True, False])
    solver.step(state)
    assert [points(solver, world)[0, 2] for world in (0, 1)] == pytest.approx([0, 0.01], abs=1e-8)


def test_a_written_target_takes_a_pin_from_its_track(tiny):
    cloth = dl.pinned(tiny.cloth(), [0, 1])
    rise = dl.Track(np.array([0.0, 1.0]), cloth.points[:2] + np.array([[[0, 0, 0]], [[0, 0, 0.024]]]))
    solver, state, view = start(dataclasses.replace(cloth, pin_targets=rise), 1)
    targets = view.get_pin_targets(state).numpy().copy()
    targets[0, 1, 2] = -0.002
    view.set_pin_targets(state, targets)
    solver.step(state)
    solver.step(state)
    assert points(solver, 0)[:2, 2] == pytest.approx([0.002, -0.002])


def test_a_weight_above_one_fails_its_world_by_name(tiny):
    solver, state, view = start(tiny.cloth())
    view.set_pin_weights(state, [[0, 0, 2, 0], [0, 0, 1, 0]])
    solver.step(state)
    (failure,) = solver.diagnostics(0).failures
    assert failure.vertices == (2,) and "pin weight" in failure.cause and not solver.diagnostics(1).stopped


def test_segment_velocities_set_a_cable_flying_and_spinning(tiny):
    cable = tiny.cable(segments=6)
    solver, state, view = start(cable, gravity=(0, 0, 0))
    middles, drift, spin = view.get_body_transforms(state).numpy()[0, :, :3], (0, 0, 0.5), np.array([3.0, 0, 0])
    about_itself = np.tile([*drift, *spin], (6, 1))
    end_over_end = np.hstack([np.cross((0, 0, 2), middles - middles.mean(axis=0)), np.tile((0, 0, 2), (6, 1))])
    view.set_body_velocities(state, [about_itself, end_over_end])
    before = view.get_body_transforms(state).numpy().copy()
    solver.step(state)
    after = view.get_body_transforms(state).numpy()
    for world, (speeds, turn) in enumerate(((about_itself, spin), (end_over_end, (0, 0, 2)))):
        turned = Rotation.from_quat(after[world, :, 3:]) * Rotation.from_quat(before[world, :, 3:]).inv()
        assert turned.as_rotvec() * 24 == pytest.approx(np.tile(turn, (6, 1)), abs=0.03)
        assert view.get_body_velocities(state).numpy()[world] == pytest.approx(speeds, abs=0.03)


@pytest.mark.parametrize("closed", [False, True])
def test_a_curved_cable_goes_where_its_poses_say(tiny, closed):
    angles = np.array([0, 0.5, 1.3, 2, 3, 3.6, 4.5, 5.2])
    curve = 0.1 * np.column_stack([np.cos(angles), np.sin(angles), 0.2 * np.sin(2 * angles)])
    solver, state, view = start(dl.cable(curve, material=tiny.cable().material, closed=closed), gravity=(0, 0, 0))
    turn, poses = Rotation.from_rotvec((0.3, 2, 1)), wp.clone(view.get_body_transforms(state))
    centre = poses.numpy()[0, :, :3].mean(axis=0)
    view.set_body_transforms(state, view.transform_segment_pose(poses, (1, 0, 0), turn.as_quat()), mask=[False, True])
    solver.step(state)
    assert points(solver, 0) == pytest.approx(curve, abs=1e-9)
    assert points(solver, 1) == pytest.approx(turn.apply(curve - centre) + centre + (1, 0, 0), abs=1e-5)
    view.set_body_transforms(state, np.zeros((1, view.body_count, 7)), indices=[0])
    solver.step(state)
    assert "quaternion" in solver.diagnostics(0).failures[0].cause


def test_a_stretched_cable_is_restored_from_its_poses(tiny):
    cable = dl.cable([(0, 0, 0), (0.1, 0, 0), (0.15, 0, 0), (0.3, 0, 0)], material=tiny.cable().material)
    _, state, view = start(dataclasses.replace(cable, points=1.2 * cable.points), 1)
    view.set_body_transforms(state, view.get_body_transforms(view.model))
    assert view.get_pin_targets(state).numpy()[0] == pytest.approx(1.2 * cable.points, abs=1e-6)
