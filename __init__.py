"""Drapelab: tested, draped USD from materials in SI units.

This folder is both the Python package and the Blender extension. Nothing is imported here, so that enabling the
extension is quick and the package works without Blender.
"""

__all__ = ["__version__", "register", "unregister"]
__version__ = "0.1.0"

_commands: list[object] = []


def register() -> None:
    """Called by Blender when the extension is enabled."""
    import bpy

    _commands.append(bpy.utils.register_cli_command("drapelab", _run_command))


def unregister() -> None:
    """Called by Blender when the extension is disabled."""
    import bpy

    while _commands:
        bpy.utils.unregister_cli_command(_commands.pop())


def _run_command(argv: list[str]) -> int:
    from .batch.cli import main

    try:
        return main(argv)
    except SystemExit as stop:
        # Blender wants the status as a return value, and argparse raises it.
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
