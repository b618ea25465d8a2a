"""Real MPI jobs on this machine, with the mpiexec of the environment."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import Result

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
OARLOCK = sys.executable, "-m", "oarlock"
needs_mpi = pytest.mark.skipif(sys.platform == "win32", reason="there is no mpich wheel")


def also_importing_from(folder):
    paths = [str(Path(folder).absolute()), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(paths)}


def start(*commands, folders=None, env=None):
    """A rank for each command, each in its folder."""
    line = [MPIEXEC]
    for command, folder in zip(commands, folders or ["."] * len(commands), strict=True):
        line += ["-n", 1, "-wdir", Path(folder).absolute(), *command, ":"]
    return subprocess.Popen(
        list(map(str, line[:-1])),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
    )


def finish(job, seconds=240):
    try:
        out, err = job.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        job.kill()  # its ranks go with it
        raise
    return Result(job.returncode, out, err)


def mpi(ranks, *arguments, **options):
    return finish(start(*[[*OARLOCK, *arguments]] * ranks, **options))


def telling_its_id(name, *arguments):
    """A rank's command, which first writes its process id to a file."""
    return ["sh", "-c", f'echo $$ > {name}; exec "$@"', "sh", *OARLOCK, *arguments]


def wait_for(condition, job, seconds=200):
    deadline = time.monotonic() + seconds
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(job.kill)
        while not condition():
            assert job.poll() is None, job.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        on_failure.pop_all()
