"""One world under way: its state, the size of its steps, and what it reports."""

import dataclasses
import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import warp as wp

from ..model.arrays import Floats, Ints
from ..model.colliders import Collider
from ..model.engine import Diagnostics, Failure
from ..model.errors import InputError
from ..model.scene import Scene
from . import overlap, stepping
from .energies import Energies
from .layout import Layout
from .linear.direct import DirectSolver
from .linear.iterative import IterativeSolver
from .minimise import LinearSolver, Minimiser, Outcome
from .state import Nodes, Step, real, upload, vec3, zeroed
from .turns import Turns

_MOST_HALVINGS = 6
_EASY = 15
"""A halved step doubles again after one that took no more iterations than this."""
_REST_SPEED = 1e-3
"""In sizes of the asset per second."""
_REST_IMBALANCE = 1e-3
"""In each node's weight."""
_REST_TIME = 0.125


@dataclass(frozen=True)
class Quality:
    tolerance: float
    """The error that a step may leave, in sizes of the asset per second."""
    settling_step: float
    moving_step: float
    preview: bool = False
    """The tolerance is too loose to vouch for."""


class World:
    """A `Simulation` in the Warp solver."""

    def __init__(self, scene: Scene, quality: Quality, device: Any, *, iterative: bool) -> None:
        self._scene, self._quality, self._device = scene, quality, device
        layout = self._layout = Layout(scene)
        self._assets = list(scene.assets)
        nodes = self.nodes = _nodes_of(layout, device)
        self._pin_nodes()
        energies = self._energies = Energies(nodes, layout)
        self.terms, self.contact = energies.terms, energies.contact
        self.blocks, self.colouring = blocks, colouring = energies.blocks, energies.colouring
        self._turns = {asset: Turns(nodes, layout, energies.segments, asset) for asset in layout.chains}
        self._mark(layout.points)
        self._sizes = layout.per_node([asset.size for asset in scene.assets], 1.0)
        tolerance = upload(quality.tolerance * self._sizes, real, device)
        spare = min(asset.mass * (quality.tolerance * asset.size) ** 2 for asset in scene.assets)
        self.minimiser = Minimiser(nodes, self.terms, self.contact, blocks, colouring, tolerance, spare)
        self._linear: LinearSolver = (
            IterativeSolver(nodes, blocks, colouring) if iterative else DirectSolver(nodes, blocks)
        )
        self._targets = layout.points.copy()
        self._frame = self._steps = self._iterations = self._halvings = 0
        self._last_duration = self._quiet_time = self._residual = 0.0
        self._colliders = [collider.at(0.0) for collider in scene.colliders]
        self._driven = False
        self._sunk: dict[tuple[int, int], str] = {}
        self._failures: list[Failure] = []

    def _pin_nodes(self) -> None:
        layout = self._layout
        held = layout.per_node([0.0 if asset.pin is None else asset.pin >= 1 for asset in self._assets])
        held[layout.soft_nodes :] = 1
        held[layout.segments[:, 2]] = held[layout.segments[:, :2]].all(axis=1)
        self.nodes.held.assign(held.astype(np.int32))
        self.nodes.pull.assign(layout.per_node([asset.soft_pin_stiffness() for asset in self._assets]))

    def _mark(self, points: Floats) -> None:
        self.contact.mark(self._layout.tangled(points))
        self._inverted = self._layout.inverted(points)

    def step(self) -> None:
        if self._failures:
            return
        self._frame += 1
        self.nodes.target.assign(self._targets)
        longest = self._quality.settling_step if self._scene.settle else self._quality.moving_step
        ticks = math.ceil(1 / (self._scene.fps * longest) - 1e-9) << _MOST_HALVINGS
        done = 0
        while done < ticks:
            span = 1 << (_MOST_HALVINGS - self._halvings)
            duration = span / (ticks * self._scene.fps)
            outcome = self.minimiser.solve(self._linear, self.begin_step(duration, (done + span) / ticks))
            self._iterations += outcome.iterations
            if outcome.solved:
                self._accept(duration, outcome)
                done += span
                if self._halvings and done % (2 * span) == 0 and outcome.iterations <= _EASY:
                    self._halvings -= 1
            elif self._halvings < _MOST_HALVINGS:
                self.contact.abandon_step()
                self._halvings += 1
            else:
                self._fail()
                return
        wp.copy(self.nodes.source, self.nodes.target)
        if self._driven:
            self._note_sunk_pins()
            self._driven = False

    def _note_sunk_pins(self) -> None:
        """Pins and colliders both go where they are told, so contact cannot keep them apart."""
        for (asset, own), (index, collider) in product(enumerate(self._assets), enumerate(self._colliders)):
            if (asset, index) not in self._sunk and (note := overlap.sunk_pins(own, self.positions(asset), collider)):
                self._sunk[asset, index] = f"from frame {self._frame}, {note}"

    def begin_step(self, duration: float, progress: float) -> Any:
        """Set up a step that ends when `progress` of the frame is done, with a first trial."""
        ratio = 0.0 if self._scene.settle or not self._last_duration else duration / self._last_duration
        step = Step()
        step.duration, step.progress = duration, progress
        step.lever = duration * (1 + ratio) / (1 + 2 * ratio)
        # A step that was halved may leave more error for its length, but less in all.
        step.leeway = duration * 2 ** (self._halvings / 2)
        step.memory = ratio**2 / (1 + 2 * ratio)
        step.gravity, step.wind = vec3(*self._scene.gravity), vec3(*self._scene.wind)
        self.nodes.step.assign([step])
        for term in self.terms:
            term.begin_step()
        wp.launch(stepping.guess, len(self.nodes.x), [self.nodes], device=self._device)
        for asset in self._inverted:
            stepping.guess_untangled(self.nodes, self._layout.nodes_of(asset), self._assets[asset].rest_points)
            self._energies.tetrahedra.start_from_rest(self._layout.nodes_of(asset))
        return step

    def _accept(self, duration: float, outcome: Outcome) -> None:
        for term in self.terms:
            term.finish_step()
        wp.launch(stepping.accept, len(self.nodes.x), [self.nodes], device=self._device)
        if self._inverted and self._layout.inverted(points := self.nodes.start.numpy()) != self._inverted:
            self._mark(points)
        self._steps += 1
        self._last_duration = duration
        self._residual = outcome.residual / duration
        self._quiet_time = self._quiet_time + duration if self._is_quiet(duration, outcome) else 0.0

    def _is_quiet(self, duration: float, outcome: Outcome) -> bool:
        """Slow, with no force left to speed it up, and no creep hidden by internal damping."""
        soft = slice(self._layout.soft_nodes)
        creep = 1 + self._scene.fps * max(asset.material.damping for asset in self._scene.assets)
        speed = np.linalg.norm(self.nodes.velocity.numpy()[soft], axis=1) / self._sizes[soft]
        acceleration = np.linalg.norm(self.nodes.last_kick.numpy()[soft], axis=1).max() / duration
        weight = max(math.hypot(*self._scene.gravity), 1e-4)
        unsolved = outcome.excess * self._quality.tolerance
        return bool(creep * max(speed.max(), unsolved) < _REST_SPEED and acceleration < _REST_IMBALANCE * weight)

    def _fail(self) -> None:
        layout = self._layout
        worst, cause = self.contact.trapped(), "it is pinched, or pulled through something"
        if not len(worst):
            moves = np.nan_to_num(np.linalg.norm(self.nodes.direction.numpy()[: layout.soft_nodes], axis=1), nan=np.inf)
            worst, cause = np.argsort(-moves, kind="stable"), "the solver did not reach its tolerance"
        body = int(layout.body[worst[0]])
        vertices = layout.nearest_vertices(worst[layout.body[worst] == body])[:5]
        x, y, z = map(float, self.positions(body)[vertices[0]])
        name = self._scene.assets[body].name
        self._failures.append(Failure(self._frame, name, tuple(map(int, vertices)), (x, y, z), cause))

    def positions(self, asset: int) -> Floats:
        return np.asarray(self.nodes.start.numpy()[self._layout.vertices_of(asset)] + self._layout.centre)

    def velocities(self, asset: int) -> Floats:
        return np.array(self.nodes.velocity.numpy()[self._layout.vertices_of(asset)])

    def orientations(self, asset: int) -> Floats:
        return self._turns[asset].orientations()

    def angular_velocities(self, asset: int) -> Floats:
        """Of a cable's segments, in the world's axes [rad/s]."""
        return self._turns[asset].angular_velocities()

    def set_state(
        self,
        asset: int,
        positions: Floats,
        velocities: Floats,
        orientations: Floats | None = None,
        angular_velocities: Floats | None = None,
    ) -> None:
        """Also clears the history of contacts and any failure. Pins now hold where their vertices are put.

        The positions decide which way a cable's segments point, so the last two only give their roll and spin.
        """
        own, nodes = self._layout.nodes_of(asset), self.nodes
        _check_points(self._assets[asset].name, len(self._assets[asset].points), positions, velocities)
        start, velocity, source = (np.array(array.numpy()) for array in (nodes.start, nodes.velocity, nodes.source))
        if asset in self._turns:
            self._turns[asset].write(start, velocity, positions, velocities, orientations, angular_velocities)
        else:
            start[own], velocity[own] = positions - self._layout.centre, velocities
        source[own] = self._targets[own] = start[own]
        nodes.source.assign(source)
        nodes.start.assign(start)
        nodes.velocity.assign(velocity)
        self._mark(start)
        for term in self.terms:
            term.forget()
        self._linear.forget()
        self._last_duration = self._quiet_time = 0.0
        self._halvings = 0
        self._failures.clear()

    def pins(self, asset: int) -> Floats:
        """The pin weight of each vertex."""
        own = self._assets[asset]
        return np.zeros(len(own.points)) if own.pin is None else np.array(own.pin, float)

    def set_pins(self, asset: int, weights: Floats) -> None:
        """Grasp or release. A new pin holds its vertex where it is."""
        own, before = self._assets[asset], self.pins(asset)
        if np.shape(weights) != before.shape or not ((weights >= 0) & (weights <= 1)).all():
            raise InputError(f"{own.name}: give one pin weight from 0 to 1 for each of its {len(before)} vertices")
        if np.array_equal(weights, before):
            return
        was_free = (self.nodes.held.numpy() == 0) & (self.nodes.pull.numpy() == 0)
        self._assets[asset] = dataclasses.replace(own, pin=np.array(weights, float), pin_targets=None)
        self._pin_nodes()
        source = np.array(self.nodes.source.numpy())
        source[was_free] = self._targets[was_free] = self.nodes.start.numpy()[was_free]
        self.nodes.source.assign(source)
        self.contact.relist()
        self._linear.forget()
        self._quiet_time = 0.0

    def move_collider(self, index: int, collider: Collider) -> None:
        own = self._layout.nodes_of(len(self._scene.assets) + index)
        self._move(own, self._layout.collider_points(index, collider), collider.name)
        self._colliders[index] = collider

    def move_pins(self, asset: int, vertices: Ints, targets: Floats) -> None:
        own = self._assets[asset]
        if not np.isin(vertices, own.pinned).all():
            raise InputError(f"{own.name}: only pinned vertices can be moved; give these a pin weight")
        self._move(self._layout.starts[asset] + vertices, targets - self._layout.centre, own.name)

    def turn_clamps(self, asset: int, angles: Floats) -> None:
        which, moves = self._turns[asset].drive(angles)
        self._move(which, self._targets[which] + moves, self._assets[asset].name)

    def _move(self, which: slice | Ints, targets: Floats, name: str) -> None:
        _check_points(name, len(self._targets[which]), targets)
        if not np.array_equal(self._targets[which], targets):
            self._targets[which] = targets
            self._quiet_time, self._driven = 0.0, True

    def diagnostics(self) -> Diagnostics:
        assets = len(self._scene.assets)
        weights = self.nodes.mass.numpy() * (self.nodes.is_turn.numpy() == 0)
        return Diagnostics(
            masses=tuple(map(float, np.bincount(self._layout.body, weights)[:assets])),
            self_contact=self._scene.self_collision,
            converged=None if self._quality.preview and not self._failures else not self._failures,
            residual=self._residual,
            balanced=self._quiet_time >= _REST_TIME - 1e-9,
            stopped=bool(self._failures),
            failures=tuple(self._failures),
            contact_forces=self.contact.forces()[assets:],
            steps=self._steps,
            iterations=self._iterations,
            notes=(*self._layout.notes, *self._sunk.values()),
        )

    def close(self) -> None:
        """Warp frees the arrays with their last reference."""


def _check_points(name: str, count: int, *arrays: Floats) -> None:
    for array in arrays:
        if np.shape(array) != (count, 3) or not np.isfinite(array).all():
            raise InputError(f"{name}: got values of shape {np.shape(array)}; give finite ones of shape ({count}, 3)")


def _nodes_of(layout: Layout, device: Any) -> Any:
    nodes = zeroed(Nodes, len(layout.points), device, step=1, energy=1)
    mass, spin_up = layout.per_node([body.mass for body in layout.bodies]), np.zeros(len(layout.points))
    for asset, chain in layout.chains.items():
        turns = layout.segments[layout.segments_of(asset), 2]
        mass[turns] = chain.turn_masses
        if (torques := chain.cable.torques) is not None:
            spin_up[turns[: len(torques)]] = torques / (chain.arm * mass[turns[: len(torques)]])
    nodes.mass.assign(mass)
    nodes.spin_up.assign(spin_up)
    nodes.is_turn.assign(np.isin(np.arange(len(mass)), layout.segments[:, 2]).astype(np.int32))
    for positions in (nodes.source, nodes.target, nodes.start, nodes.x):
        positions.assign(layout.points)
    return nodes
