"""What scripts/conformance and scripts/test share. It needs only Python, on any system."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def environment(name: str, extras: str) -> Path:
    """Make a virtual environment with this checkout and the versions of constraints.txt, unless
    it is there already. Gives the folder of its programs."""
    folder = ROOT / name
    programs, mark = (
        folder / ("Scripts" if sys.platform == "win32" else "bin"),
        folder / "installed",
    )
    wanted = b"".join((ROOT / file).read_bytes() for file in ("pyproject.toml", "constraints.txt"))
    if not mark.exists() or mark.read_bytes() != wanted:
        _check([os.environ.get("PYTHON", sys.executable), "-m", "venv", folder])
        install = ["install", "--quiet", "--constraint", "constraints.txt", "--editable"]
        _check([programs / "python", "-m", "pip", *install, f".[{extras}]"])
        mark.write_bytes(wanted)
    return programs


def run(programs: Path, *arguments: str) -> int:
    """Run that environment's Python in the checkout. Gives its exit status."""
    path = f"{programs}{os.pathsep}{os.environ.get('PATH', '')}"
    command = [programs / "python", *arguments]
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"PATH": path}) as process:
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:  # It has had the Ctrl-C too, and says what it has done.
                continue


def _check(command: list[str | Path]) -> None:
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)
