"""Asks pip's resolver whether the core and each extra install from wheels on other systems.

With --short it asks only for the core, on one Python.
"""

import json
import subprocess
import sys
import venv
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from environments import BUILD, run
from requirements import CORE, EXTRAS, NEWEST_PYTHON_FOR_CUDA, OLDEST_PYTHON

PIP = "pip==25.3"
NEWEST_PYTHON = "3.15"
# Extras are asked for together, which saves minutes. `cuda` and `dev` hold NumPy back.
USUAL_EXTRAS = [name for name in EXTRAS if name not in ("cuda", "dev")]


class System(NamedTuple):
    """A kind of machine, in the words of wheels' tags and of markers."""

    name: str
    tags: list[str]
    sys_platform: str
    platform_system: str
    platform_machine: str
    newest_python: str = NEWEST_PYTHON
    has_cuda: bool = True

    def markers(self, python: str) -> dict[str, str]:
        return {
            "os_name": "nt" if self.sys_platform == "win32" else "posix",
            "sys_platform": self.sys_platform,
            "platform_system": self.platform_system,
            "platform_machine": self.platform_machine,
            "python_version": python,
            "python_full_version": f"{python}.9",
        }


# pip finds a Mac's older tags by itself, but not those of an older glibc.
ARM_TAGS = ["manylinux2014_aarch64", *(f"manylinux_2_{n}_aarch64" for n in range(17, 36))]
SYSTEMS = [
    System("Windows", ["win_amd64"], "win32", "Windows", "AMD64"),
    System("Apple silicon", ["macosx_14_0_arm64"], "darwin", "Darwin", "arm64", has_cuda=False),
    # numba's last release for it has no wheel for a later Python.
    System(
        "Intel Mac", ["macosx_14_0_x86_64"], "darwin", "Darwin", "x86_64", "3.13", has_cuda=False
    ),
    System("ARM Linux", ARM_TAGS, "linux", "Linux", "aarch64"),
]


def pinned_pip() -> Path:
    """The interpreter of an environment with the pip that pip_elsewhere.py was written for."""
    folder = BUILD / "resolver"
    venv.create(folder, clear=True, symlinks=True)
    python = folder / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", PIP)
    return python


def resolves(resolver: Path, system: System, python: str, extras: list[str]) -> bool:
    """Whether pip finds wheels for the core and some extras. It prints the verdict."""
    command = [
        *(resolver, Path(__file__).with_name("pip_elsewhere.py")),
        json.dumps(system.markers(python)),
        *("install", "--dry-run", "--quiet", "--ignore-installed", f"--python-version={python}.9"),
        *(f"--platform={tag}" for tag in system.tags),
        *dict.fromkeys(CORE + [each for name in extras for each in EXTRAS[name]]),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    verdict = f"FAILS\n{done.stderr}" if done.returncode else "wheels"
    what = ", ".join(extras) or "the core"
    print(f"{system.name}, Python {python}, {what}: {verdict}", flush=True)
    return not done.returncode


def questions_for(system: System) -> Iterator[tuple[System, str, list[str]]]:
    for python in (OLDEST_PYTHON, system.newest_python):
        yield from ((system, python, extras) for extras in ([], USUAL_EXTRAS, ["dev"]))
    if system.has_cuda:
        print(f"{system.name}: cuda cannot exist after Python {NEWEST_PYTHON_FOR_CUDA}")
        yield from ((system, each, ["cuda"]) for each in (OLDEST_PYTHON, NEWEST_PYTHON_FOR_CUDA))
    else:
        print(f"{system.name}: cuda cannot exist, since there is no driver")


def main(is_short: bool) -> None:
    resolver = pinned_pip()
    if is_short:
        questions = [(system, system.newest_python, []) for system in SYSTEMS]
    else:
        questions = [each for system in SYSTEMS for each in questions_for(system)]
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda question: resolves(resolver, *question), questions))
    if not all(answers):
        sys.exit(f"error: {answers.count(False)} of {len(answers)} installs lack a wheel.")


if __name__ == "__main__":
    main(is_short="--short" in sys.argv[1:])
