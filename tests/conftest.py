"""What all tests share."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def packs():
    """The folder of packs written by maillage, which is not part of this repository."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data" / "maillage"
    folder = Path(os.environ.get("DRAPELAB_PACKS", default))
    if not folder.is_dir():
        pytest.skip("no maillage packs: set DRAPELAB_PACKS to a folder of them")
    return folder
