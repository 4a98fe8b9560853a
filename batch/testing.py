"""`drapelab test`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from .. import presets
from ..model.errors import InputError
from . import console, inputs, report, status, summary
from .job import Job, Request
from .runner import PREVIEW_WARNING, Runner, Settings


def test(args: argparse.Namespace) -> int:
    material = None if args.material is None else presets.fabric(args.material)
    request = Request(scenario=args.scenario, material=material, select=args.select or (), pieces=args.pieces)
    return test_files(args.inputs, args.out, request, Runner(Settings.of(args)))


def test_files(paths: Sequence[Path], out: Path, request: Request, runner: Runner) -> int:
    sources = inputs.plan(paths, out)
    inputs.prepare_folder(out)
    table = summary.Summary()
    jobs = []
    for number, source in enumerate(sources, 1):
        table.begin(str(source.path) + (f" ({number} of {len(sources)})" if len(sources) > 1 else ""))
        job = Job(source, request, runner, table.add)
        job.run()
        if job.pieces or job.exit_status != status.PASSED:
            jobs.append(job)
            for note in job.notes:
                console.say(f"note: {console.one_line(note)}")
        if job.exit_status == status.INTERRUPTED:
            break
    if not jobs:
        patterns = ", ".join(map(repr, request.select))
        raise InputError(f"no piece's name or prim path matches --select {patterns}; try a pattern such as '*_000'")

    exit_status = max(job.exit_status for job in jobs)
    if len(sources) > 1:
        _write_overview(jobs, out, runner, exit_status)
    if pieces := [piece for job in jobs for piece in job.pieces]:
        console.say(f"\n{summary.totals(pieces, sum(job.error is not None for job in jobs))}")
        for line in summary.unchecked([piece for piece in pieces if not piece["error"]]):
            console.say(line)
        if runner.settings.preview:
            console.say(PREVIEW_WARNING)
        console.say(f"Report: {out / inputs.REPORT}")
        if any(job.wrote_draped for job in jobs):
            console.say(f"Draped: {(out if len(sources) == 1 else out / '*') / inputs.DRAPED}")
    if exit_status == status.INTERRUPTED:
        console.error("interrupted; the pieces that had ended are in the report")
    return exit_status


def _write_overview(jobs: Sequence[Job], out: Path, runner: Runner, exit_status: int) -> None:
    """A report of the same form as each input's, that holds them all."""
    overview = {
        "usd": None,
        "draped_usd": None,
        "passed": exit_status == status.PASSED,
        "interrupted": exit_status == status.INTERRUPTED,
        "error": next((job.error for job in jobs if job.error), None),
        "notes": [],
        "inputs": [{"folder": job.source.folder.name} | job.summary() for job in jobs],
        "pieces": [piece | {"input": job.source.folder.name} for job in jobs for piece in job.pieces],
    }
    report.write(out / inputs.REPORT, report.header(runner) | overview)
