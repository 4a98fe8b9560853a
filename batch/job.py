"""Testing the pieces of one file. A fault in one piece is recorded, and the others go on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ..formats.usd_read import Document, Piece, read_usd
from ..formats.usd_scene import read_scene
from ..formats.usd_write import Draped, check_output, write_draped
from ..lab import measures, rigs
from ..lab.trial import Outcome
from ..model.errors import InputError
from ..model.materials import Fabric
from . import console, report, status
from .inputs import DRAPED, REPORT, Input
from .report import Record
from .runner import Runner


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to do with each file."""

    scenario: str = "auto"
    material: Fabric | None = None
    select: Sequence[str] = ()
    pieces: int | None = None


@dataclass
class Job:
    source: Input
    request: Request
    runner: Runner
    on_piece: Callable[[Record], None]
    """Called as each piece ends."""

    pieces: list[Record] = field(default_factory=list, init=False)
    notes: list[str] = field(default_factory=list, init=False)
    error: str | None = field(default=None, init=False)
    """What kept the file as a whole from being read or written."""
    exit_status: int = field(default=status.PASSED, init=False)
    wrote_draped: bool = field(default=False, init=False)

    def run(self) -> None:
        """Test the chosen pieces and write the results, also after an interruption. With none chosen, do nothing."""
        draped: list[Draped] = []
        document = None
        with self._guarded():
            if self.source.error:
                raise InputError(self.source.error)
            document = read_usd(self.source.path, material=self.request.material)
            check_output(document, self.source.folder / DRAPED)
            self.notes += document.notes
            chosen = self._chosen(document)
            if not chosen:
                return
            for piece, outcome in self._test(document, chosen):
                record = self._record(
                    piece, report.of_outcome(outcome), status.PASSED if outcome.passed else status.FAILED
                )
                draped.append(Draped(piece, outcome.points, self._verdict(record)))
        if document and draped:
            with self._guarded():
                self.notes += write_draped(document, draped, self.source.folder / DRAPED)
                self.wrote_draped = True
        with self._guarded():
            report.write(
                self.source.folder / REPORT, report.header(self.runner) | self.summary() | {"pieces": self.pieces}
            )

    def summary(self) -> Record:
        return {
            "usd": self.source.path,
            "draped_usd": self.source.folder / DRAPED if self.wrote_draped else None,
            "passed": self.exit_status == status.PASSED,
            "interrupted": self.exit_status == status.INTERRUPTED,
            "error": self.error,
            "notes": self.notes,
        }

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.exit_status = status.INTERRUPTED
        except Exception as fault:
            message, code = self._describe(fault)
            console.error(message)
            self.error = self.error or message
            self.exit_status = max(self.exit_status, code)

    def _describe(self, fault: Exception, name: str | None = None) -> tuple[str, int]:
        """A line that names the file and the piece once each, and the exit status that it calls for."""
        is_input = isinstance(fault, InputError)
        message = console.one_line(str(fault)) if is_input else console.unexpected(fault)
        if name and not message.startswith((f"{name}: ", f"{self.source.path}: ")):
            message = f"{name}: {message}"
        if (name or not is_input) and not message.startswith(f"{self.source.path}: "):
            message = f"{self.source.path}: {message}"
        return message, status.BAD_INPUT if is_input else status.FAILED

    def _chosen(self, document: Document) -> list[Piece]:
        def matches(piece: Piece) -> bool:
            names = piece.name, piece.prim_path, piece.prim_path.rpartition("/")[2]
            return any(fnmatchcase(name, pattern) for name in names for pattern in self.request.select)

        return [piece for piece in document.pieces if not self.request.select or matches(piece)][: self.request.pieces]

    def _test(self, document: Document, chosen: list[Piece]) -> Iterator[tuple[Piece, Outcome]]:
        together = self.request.scenario == "scene"
        for group in [chosen] if together else [[piece] for piece in chosen]:
            for piece in group:
                if piece.asset is None:
                    self._fail(piece, InputError(piece.error))
            cloths = {piece: piece.asset for piece in group if piece.asset is not None}
            if not cloths:
                continue
            conditions = self.runner.settings.conditions
            try:
                if together:
                    scene, notes = read_scene(document, list(cloths))
                    self.notes += notes
                    rig, label = rigs.as_authored(scene, conditions), document.path.name
                else:
                    rig = rigs.build(cloths[group[0]], self.request.scenario, conditions)
                    label = f"{group[0].name} ({len(self.pieces) + 1} of {len(chosen)})"
                outcomes = self.runner.run(rig, label)
            except Exception as fault:
                for piece in cloths:
                    self._fail(piece, fault)
            else:
                yield from zip(cloths, outcomes, strict=True)

    def _fail(self, piece: Piece, fault: Exception) -> None:
        message, code = self._describe(fault, piece.name)
        if all(message != earlier["error"] for earlier in self.pieces):  # a scene's fault is that of all its pieces
            console.error(message)
        known: Record = {**measures.of_cloth(piece.asset), "notes": list(piece.asset.notes)} if piece.asset else {}
        self._record(piece, known | {"error": message}, code)

    def _record(self, piece: Piece, result: Record, code: int) -> Record:
        record = report.untested(self.runner, piece.name, self.request.scenario)
        record |= {"fabric": piece.fabric, "pattern": piece.pattern, "prim_path": piece.prim_path} | result
        self.pieces.append(record)
        self.exit_status = max(self.exit_status, code)
        self.on_piece(record)
        return record

    def _verdict(self, record: Record) -> Record:
        """What goes on the piece's prim. The time taken does not, so that equal runs write equal files."""
        left_out = ("name", "kind", "fabric", "pattern", "prim_path", "seconds")
        return {key: value for key, value in record.items() if key not in left_out} | {
            "failures": [failure["message"] for failure in record["failures"]],
            "preview": self.runner.settings.preview,
        }
