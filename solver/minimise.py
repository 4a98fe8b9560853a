"""Solving one implicit step: global corrections and VBD sweeps lower one energy until a tolerance is met.

Two positions are kept. The trial `x` may pass through things; the contacts that this reveals push it back. `safe`
follows it only along ways that continuous detection found clear, and a step ends only when the two are one.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import warp as wp

from .contact.broad import TooManyPairsError
from .contact.term import Contact
from .linear.blocks import Blocks
from .state import HALF, MODULE_OPTIONS, ONE, Nodes, real
from .sweeps import Colouring, sweep
from .terms.base import Term

wp.set_module_options(MODULE_OPTIONS)

_MOST_ITERATIONS = 70
_KEEP_CONTACTS_FROM = 8
"""The iteration from which a trial near the answer keeps its list of contacts."""
_MOST_RETREATS = 3
"""In a row: more would hold the trial short of where its contacts learn their load."""
_LOCAL_EXCESS = 10
"""A few nodes may be this many times over the tolerance, if the error of all together is within it."""
_SHORTEST, _LONGEST = 2**-11, 8
"""The shares of a correction that the line search tries."""
_STALLED = 1 / 16
"""A correction cut to this share has met a kink, such as slack cloth turning taut. A sweep deals with those locally."""
_RUNAWAY = 5
"""A correction this many times longer than the step's first means that the step is lost."""


class LinearSolver(Protocol):
    def prepare(self, contacts: Any, count: int) -> bool:
        """Take the present Hessian. False if it cannot be solved."""

    def forget(self) -> None:
        """Drop whatever depends on which nodes are held, or on earlier contacts."""

    def solve(self, solution: Any) -> bool:
        """Write -Hessian⁻¹ · gradient, leaving held nodes at zero. False if it could not."""


@dataclass(frozen=True)
class Outcome:
    solved: bool
    iterations: int
    residual: float
    """The longest move that the last correction asked for [m]."""
    excess: float
    """The greatest ratio of such a move to its tolerance."""


@wp.kernel
def _try(nodes: Nodes, share: real):
    i = wp.tid()
    nodes.x[i] = nodes.base[i] + share * (nodes.direction[i] + share * nodes.bend[i])


@wp.kernel
def _measure(nodes: Nodes, tolerance: wp.array[real], figures: wp.array[real]):
    """The longest correction, the same over its tolerance, and the energy's slope along the correction."""
    i = wp.tid()
    if nodes.held[i] == 0:
        length = wp.length(nodes.direction[i])
        wp.atomic_max(figures, 0, length)
        wp.atomic_max(figures, 1, length / (tolerance[i] * nodes.step[0].leeway))
        wp.atomic_add(figures, 2, wp.dot(nodes.direction[i], nodes.gradient[i]))


@wp.kernel
def _follow(nodes: Nodes, share: real):
    i = wp.tid()
    nodes.safe[i] = wp.where(share == ONE, nodes.x[i], wp.lerp(nodes.safe[i], nodes.x[i], share))


@wp.kernel
def _retreat(nodes: Nodes):
    i = wp.tid()
    if nodes.held[i] == 0:
        nodes.x[i] = wp.lerp(nodes.safe[i], nodes.x[i], HALF)


class Minimiser:
    def __init__(
        self,
        nodes: Any,
        terms: Sequence[Term],
        contact: Contact,
        blocks: Blocks,
        colouring: Colouring,
        tolerance: Any,
        spare_energy: float,
    ) -> None:
        """`terms` include the contact.

        `tolerance` is a speed for each node, and `spare_energy` the least of the assets' masses times its square.
        """
        self._nodes, self._terms, self._contact = nodes, terms, contact
        self._blocks, self._colouring, self._tolerance = blocks, colouring, tolerance
        self._spare_energy = spare_energy
        self._retreats = 0
        self._figures = wp.zeros(3, dtype=real, device=nodes.x.device)

    def _launch(self, kernel: Any, *more: Any) -> None:
        wp.launch(kernel, len(self._nodes.x), [self._nodes, *more], device=self._nodes.x.device)

    def energy(self) -> float:
        self._nodes.energy.zero_()
        for term in self._terms:
            term.add_energy()
        return float(self._nodes.energy.numpy()[0])

    def linearise(self) -> None:
        self._nodes.gradient.zero_()
        self._blocks.values.zero_()
        for term in self._terms:
            term.linearise()

    def sweep(self) -> None:
        def add_local(colour: int) -> None:
            for term in self._terms:
                term.add_local(colour)

        sweep(self._nodes, self._colouring, add_local)

    def _detect(self, *, keep: bool = False) -> bool:
        """Renew the contacts and let `safe` follow. True if it reached the trial."""
        clear = self._contact.detect(keep=keep)
        self._launch(_follow, 1.0 if clear == 1 else clear / 2)
        self._retreats = self._retreats + 1 if clear < 0.5 else 0
        if 0 < self._retreats <= _MOST_RETREATS:
            # Far beyond a collision, the trial gathers contacts that contradict each other.
            self._launch(_retreat)
        return clear == 1

    def solve(self, linear: LinearSolver, step: Any) -> Outcome:
        """Minimise from the trial in `nodes.x`."""
        # The energy left to gain is half the slope. It bounds the mass-weighted mean square of the error in velocity.
        spare = self._spare_energy * (step.leeway / step.lever) ** 2
        iteration, residual, excess, limit = 0, math.inf, math.inf, math.inf
        with contextlib.suppress(TooManyPairsError):
            self._retreats = 0
            self._detect()
            for iteration in range(1, _MOST_ITERATIONS + 1):
                residual, excess, slope = self._correction(linear)
                if iteration == 1:
                    limit = _RUNAWAY * max(excess, 100)
                if not excess < limit:
                    break
                whole = self._descend(slope)
                # Friction's loads trail the normal forces ever more slowly, so that the two cannot chase each other.
                firm = self._contact.press(min(0.5, 5 / iteration), stiffen=whole)
                near = firm and excess <= _LOCAL_EXCESS
                # Close to the answer, contacts that are listed anew each time can swap back and forth for ever.
                clear = self._detect(keep=near and iteration >= _KEEP_CONTACTS_FROM)
                if clear and near and (excess <= 1 or -slope <= spare):
                    return Outcome(True, iteration, residual, excess)
        return Outcome(False, iteration, residual, excess)

    def _correction(self, linear: LinearSolver) -> tuple[float, float, float]:
        """Find the global correction. Returns the figures of `_measure`, which are infinite if there is none."""
        nodes = self._nodes
        self.linearise()
        if not linear.prepare(self._contact.contacts, self._contact.count) or not linear.solve(nodes.direction):
            return math.inf, math.inf, math.inf
        self._figures.zero_()
        self._launch(_measure, self._tolerance, self._figures)
        residual, excess, slope = map(float, self._figures.numpy())
        # A straight move that turns an element also stretches it. A second solve bends the path to undo that.
        nodes.gradient.zero_()
        for term in self._terms:
            term.add_second_order()
        linear.solve(nodes.bend)
        return residual, excess if math.isfinite(slope) else math.inf, slope

    def _descend(self, slope: float) -> bool:
        """Move the trial so that the energy does not rise. True if it took the whole correction."""
        nodes = self._nodes
        wp.copy(nodes.base, nodes.x)
        before = self.energy()
        share = 1.0
        while not (lowest := self._energy_at(share)) <= before * (1 + 1e-13) and share:
            share = share / 2 if share > _SHORTEST else 0.0
        # The Hessian leaves out negative curvature, so where cloth buckles the correction falls short.
        while 1 <= share < _LONGEST and lowest - before < 0.7 * share * slope:
            if not (further := self._energy_at(2 * share)) < lowest:
                self._launch(_try, share)
                break
            share, lowest = 2 * share, further
        if share <= _STALLED:
            self.sweep()
            if not self.energy() <= lowest:
                self._launch(_try, share)
        return share >= 1

    def _energy_at(self, share: float) -> float:
        self._launch(_try, share)
        return self.energy()
