"""Tests that start the real Blender of scripts/real_blender.py, with the extension installed."""

import os

import pytest


@pytest.fixture(scope="session")
def blender():
    return os.environ.get("DRAPELAB_BLENDER") or pytest.skip("needs a real Blender: run scripts/real_blender.py")
