"""Check style, types and the import rules. Run it as: python3 scripts/run.py python scripts/lint.py"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_extension import ROOT, source_files


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        # mypy and import-linter need the package alone, in a folder that has its name.
        for path in source_files():
            target = Path(folder, "drapelab", path.relative_to(ROOT))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target)
        config = str(ROOT / "pyproject.toml")
        mypy = ["mypy", "--config-file", config, "--cache-dir", str(ROOT / ".mypy_cache")]
        checks = [
            (ROOT, ["ruff", "check"]),
            (ROOT, ["ruff", "format", "--check"]),
            (Path(folder), mypy),
            (Path(folder), ["lint-imports", "--no-cache", config]),
        ]
        path_with_tools = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        environment = {**os.environ, "PATH": path_with_tools}
        failed = [
            command[0] for where, command in checks if subprocess.run(command, cwd=where, env=environment).returncode
        ]
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
