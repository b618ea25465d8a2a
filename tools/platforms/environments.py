"""Pythons of any version from conda-forge, in build/, for the checks on other platforms."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"


def require_program(names: list[str], advice: str) -> str:
    """The path of the first of these programs that is installed."""
    found = next(filter(None, map(shutil.which, names)), None)
    return found or sys.exit(f"error: this needs {' or '.join(names)}. {advice}")


def run(*command: object, **variables: str) -> None:
    """Runs a command in the checkout, with more environment variables. A failure ends all."""
    words = list(map(str, command))
    if status := subprocess.run(words, cwd=ROOT, env=os.environ | variables).returncode:
        sys.exit(f"error: status {status} from {' '.join(words)}")


def fresh_python(name: str, *packages: str, **variables: str) -> Path:
    """The interpreter of a new environment with these packages of conda-forge."""
    conda = require_program(["micromamba", "mamba", "conda"], "Install one, as Miniforge does.")
    folder = BUILD / name
    shutil.rmtree(folder, ignore_errors=True)
    options = "--yes", "--quiet", "--override-channels", "--channel=conda-forge"
    run(conda, "create", *options, "--prefix", folder, *packages, **variables)
    return folder / "bin" / "python"
