"""Debian's Blender in a folder of its own, and programs run inside that folder. Needs root."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

_SUITE = "sid"
_PACKAGES = "blender,libgl1,libgl1-mesa-dri,libegl1,libegl-mesa0,python3-numpy,python3-requests,python3-cattr"
_UNUSED = ("doc", "man", "info", "locale", "proj", "gdal", "blender/locale")
"""Under /usr/share."""
_HOST_TOOLS = {"mmdebstrap": "mmdebstrap", "Xvfb": "xvfb", "xdotool": "xdotool"}
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_NETWORK_OPTION = re.compile(r'Acquire::(https?::|Check-|Retries).* ".+";')


class Unsupported(Exception):
    """This machine cannot run a Blender in a folder."""


def check_machine() -> None:
    """Raise Unsupported, or install the host's tools that are missing."""
    for tool in ("apt-get", "unshare", "chroot"):
        if not shutil.which(tool):
            raise Unsupported(f"it has no {tool}; use Debian on Linux")
    trial = ["unshare", "--mount", "sh", "-c", "mount --rbind /dev /mnt && chroot / true"]
    refusal = subprocess.run(trial, capture_output=True, text=True)
    if refusal.returncode:
        raise Unsupported(f"it allows no unshare or chroot ({refusal.stderr.strip()}); use a privileged container")
    missing = [package for tool, package in _HOST_TOOLS.items() if not shutil.which(tool)]
    missing += [] if _KEYRING.exists() else ["debian-archive-keyring"]
    if missing:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing], check=True)


def _mirror() -> str:
    """The Debian archive that the host's apt uses."""
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    release = re.search(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        address, _, suite = line.partition(" ")
        if release and suite == release[1] and "debian" in address.rstrip("/").rpartition("/")[2]:
            return address
    raise Unsupported("its apt has no Debian archive; name one with --mirror")


def bootstrap(root: Path, mirror: str | None = None) -> None:
    """Does nothing where an earlier call has finished."""
    stamp = root / "drapelab.stamp"
    if stamp.exists():
        return
    if root.exists() and any(root.iterdir()):
        raise SystemExit(f"{root} holds no finished Blender; delete it, or choose another --folder")
    root.parent.mkdir(parents=True, exist_ok=True)
    settings = subprocess.run(["apt-config", "dump"], capture_output=True, text=True, check=True).stdout.splitlines()
    command = ["mmdebstrap", "--quiet", "--variant=essential", f"--keyring={_KEYRING}", f"--include={_PACKAGES}"]
    command += [f"--aptopt={line}" for line in settings if _NETWORK_OPTION.fullmatch(line)]
    command += ["--dpkgopt=force-unsafe-io", *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in _UNUSED)]
    subprocess.run([*command, _SUITE, str(root), mirror or _mirror()], check=True)
    stamp.write_text(_PACKAGES)


def write_launcher(path: Path, root: Path, program: str, shared: list[Path], variables: dict[str, str]) -> Path:
    """An executable that runs a program of the folder, where the `shared` folders have the host's own paths."""
    inside = [shlex.quote(str(root) + str(folder)) for folder in shared]
    lines = ["#!/bin/sh -e", '[ "$1" = --unshared ] || exec unshare --mount "$0" --unshared "$@"', "shift"]
    for folder, target in zip(shared, inside, strict=True):
        lines += [f"mkdir -p {target}", f"mount --rbind {shlex.quote(str(folder))} {target}"]
    settings = shlex.join(f"{name}={value}" for name, value in variables.items())
    lines += [f'exec chroot {shlex.quote(str(root))} /usr/bin/env -C "$PWD" {settings} {program} "$@"']
    path.write_text("\n".join(lines) + "\n")
    path.chmod(0o755)
    return path
