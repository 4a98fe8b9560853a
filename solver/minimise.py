"""Solving one implicit step: global corrections and VBD sweeps lower one energy until a tolerance is met.

Two positions are kept. The trial `x` may pass through things; the contacts that this reveals push it back. `safe` follows
it only along ways that continuous detection found clear, and a step ends only when the two are one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import warp as wp

from .contact.term import Contact
from .linear.blocks import Blocks
from .state import MODULE_OPTIONS, ONE, ZERO, Nodes, real, vec3
from .sweeps import Colouring, sweep
from .terms.base import Term
from .terms.membrane import Membrane

wp.set_module_options(MODULE_OPTIONS)

import os
P = dict(it=60, second=1, sweeps=0, adv=0.5, sliding=1.0, verbose=0, watch=0, stall=0.3)
P.update(eval("dict(%s)" % os.environ.get("P", "")))


class LinearSolver(Protocol):
    def prepare(self, contacts: Any, count: int) -> bool:
        """Take the present Hessian. False if it cannot be solved."""

    def solve(self, solution: Any) -> None:
        """Write -Hessian⁻¹ · gradient, leaving held nodes at zero."""


@dataclass(frozen=True)
class Outcome:
    solved: bool
    iterations: int
    residual: float
    """The longest move that the last correction asked for [m]."""


@wp.kernel
def _try(nodes: Nodes, share: real, second_order: real):
    i = wp.tid()
    nodes.x[i] = nodes.base[i] + share * (nodes.direction[i] + share * second_order * nodes.bend[i])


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


class Minimiser:
    def __init__(
        self,
        nodes: Any,
        terms: Sequence[Term],
        membrane: Membrane,
        contact: Contact,
        blocks: Blocks,
        colouring: Colouring,
        tolerance: Any,
    ) -> None:
        """`tolerance` is a speed for each node. `terms` include the membrane and the contact."""
        self._nodes, self._terms, self._membrane, self._contact = nodes, terms, membrane, contact
        self._blocks, self._colouring, self._tolerance = blocks, colouring, tolerance
        self._figures = wp.zeros(3, dtype=real, device=nodes.x.device)
        contact.sliding = P["sliding"]; contact.caution = P.get("caution",1.)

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

    def _detect(self) -> bool:
        """Renew the contacts and let `safe` follow. True if it reached the trial."""
        clear = self._contact.detect()
        self.clear = clear
        self._launch(_follow, 1.0 if clear == 1 else P["adv"] * clear)
        return clear == 1

    def solve(self, linear: LinearSolver) -> Outcome:
        """Minimise from the trial in `nodes.x`."""
        nodes, contact = self._nodes, self._contact
        self._detect()
        residual = math.inf
        for iteration in range(1, P["it"] + 1):
            wp.copy(nodes.base, nodes.x)
            before = self.energy()
            self.linearise()
            if not math.isfinite(before) or not linear.prepare(contact.contacts, contact.count):
                break
            linear.solve(nodes.direction)
            self._figures.zero_()
            self._launch(_measure, self._tolerance, self._figures)
            residual, excess, slope = map(float, self._figures.numpy())
            if not excess < 1e5:
                break
            nodes.gradient.zero_()
            self._membrane.add_second_order()
            linear.solve(nodes.bend)
            share = self._search(before, slope)
            firm = contact.press(min(P.get('gain',.5), P.get('gn',5) / iteration), share == 1)
            clear = self._detect()
            if P["verbose"]:
                print(f"   {iteration} excess {excess:.2f} share {share:.3f} slope {slope:.2e} firm {firm} clear {self.clear:.3f} n {contact.count}")
            if clear and firm and excess <= 1:
                return Outcome(True, iteration, residual)
        return Outcome(False, iteration, residual)

    def _search(self, before: float, slope: float) -> float:
        share = 1.0
        for _ in range(12):
            self._launch(_try, share, float(P["second"]))
            for _ in range(P["sweeps"]):
                self.sweep()
            after = self.energy()
            if after <= before + 1e-13 * abs(before) - P["watch"] * slope:
                return share
            share *= 0.5
        wp.copy(self._nodes.x, self._nodes.base)
        return 0.0
