"""Run a command in Drapelab's own environment, which is set up on first use.

python3 scripts/run.py drapelab demo
python3 scripts/run.py pytest
"""

from __future__ import annotations

import argparse
import ctypes.util
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

EXTRAS = {"3.13": "dev,blender52", "3.11": "dev,blender45", "3.12": "dev", "3.14": "dev"}
"""For each Python, the best first. bpy exists only for the first two."""
BPY_LIBRARIES = {
    "GL": "libgl1",
    "SM": "libsm6",
    "ICE": "libice6",
    "X11": "libx11-6",
    "Xext": "libxext6",
    "Xfixes": "libxfixes3",
    "Xi": "libxi6",
    "xkbcommon": "libxkbcommon0",
    "Xrender": "libxrender1",
}
"""What bpy loads on Linux, with the Debian package that has it."""


def find_python(version: str) -> list[str] | None:
    """A command that starts this version of Python. A pyenv shim may be on PATH and still refuse, so each is tried."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [[sys.executable], [f"python{version}"], ["py", f"-{version}"]]
    candidates += [[str(path)] for path in sorted(pyenv.glob(f"versions/{version}.*/bin/python"))]
    for candidate in candidates:
        if shutil.which(candidate[0]):
            answer = subprocess.run([*candidate, "--version"], capture_output=True, text=True).stdout
            if answer.startswith(f"Python {version}."):
                return candidate
    return None


def install_system_libraries() -> None:
    if sys.platform != "linux":
        return
    missing = [package for name, package in BPY_LIBRARIES.items() if not ctypes.util.find_library(name)]
    if not missing:
        return
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    print(f"Blender's module needs these system packages: {' '.join(missing)}", file=sys.stderr)
    if shutil.which("apt-get") and all(map(shutil.which, sudo)):
        subprocess.run([*sudo, "apt-get", "update", "-qq"])
        if not subprocess.run(
            [*sudo, "apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing]
        ).returncode:
            return
    print("They are not installed, so the blender engine will not work.", file=sys.stderr)


def prepare(version: str, python: list[str]) -> Path:
    """The environment's folder of programs. It is installed again when pyproject.toml has changed."""
    folder = ROOT / f".venv-{version}"
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    stamp = folder / "drapelab.stamp"
    wanted = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if "blender" in EXTRAS[version]:
        install_system_libraries()
    if not (stamp.is_file() and stamp.read_text() == wanted):
        print(f"Setting up {folder}; this takes a minute or two.", file=sys.stderr)
        install = [str(programs / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        for command in (
            [*python, "-m", "venv", "--clear", str(folder)],
            [*install, "--no-compile", "--editable", f".[{EXTRAS[version]}]"],
        ):
            if subprocess.run(command, cwd=ROOT).returncode:
                raise SystemExit(f"could not set up {folder}; see the error above")
        stamp.write_text(wanted)
    return programs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--python", choices=EXTRAS, help="3.13 has Blender 5.2, 3.11 has 4.5 (default: the first found)"
    )
    parser.add_argument("command", help="drapelab, pytest, python, ruff...")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    versions = [args.python] if args.python else list(EXTRAS)
    for version in versions:
        if python := find_python(version):
            break
    else:
        raise SystemExit(f"found no Python {' or '.join(versions)} on PATH or in pyenv; install one")
    path = os.pathsep.join([str(prepare(version, python)), os.environ.get("PATH", "")])
    program = shutil.which(args.command, path=path)
    if program is None:
        raise SystemExit(f"no command {args.command!r}; try drapelab, pytest or python")
    command, environment = [program, *args.arguments], {**os.environ, "PATH": path}
    # Packages are installed uncompiled, so without their bytecode every start would take seconds longer.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    if os.name == "nt":
        return subprocess.run(command, env=environment).returncode
    os.execve(program, command, environment)


if __name__ == "__main__":
    sys.exit(main())
