"""What an exporter is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path

from ...model.scene import Asset, Scene
from ..usd_read import Document, Piece
from ..usd_write import check_output


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """An engine-neutral file, from which alone each engine's file is derived."""

    path: Path
    """The main file, which lies in the output folder."""
    document: Document
    """As read from the user's input, of which the main file is a copy with the same prim paths."""
    scene: Scene
    """In metres with Z up, with the file's colliders, attachments and gravity."""

    @property
    def stem(self) -> str:
        return self.path.stem

    @property
    def members(self) -> list[tuple[Piece, Asset]]:
        """Each of the scene's assets, in order, with its place in the file."""
        usable = [piece for piece in self.document.pieces if piece.error is None]
        return list(zip(usable, self.scene.assets, strict=True))

    def output(self, name: str) -> Path:
        """A path in the output folder. Raises an InputError if writing there would change the input."""
        path = self.path.parent / name
        check_output(self.document, path)
        return path


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    """What was approximated or left out, a line each."""
    errors: tuple[str, ...] = ()
    """Why a piece is missing from the files, a line each."""

    def __add__(self, other: "Exported") -> "Exported":
        return Exported(self.files + other.files, self.notes + other.notes, self.errors + other.errors)
