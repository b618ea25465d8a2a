"""A command as one rank of an MPI job: joining the others, keeping quiet, and ending the job."""

from __future__ import annotations

import contextlib
import io
import logging
import math
import os
import sys
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from oarlock import __version__
from oarlock.errors import Error, RunError
from oarlock.trainer.mpi.launch import Launch

if TYPE_CHECKING:
    from oarlock.trainer.mpi.world import World

_MISTAKE, _FAILURE, _SIGNALLED = 2, 1, 128
_PATIENCE = 20  # seconds that a rank gives the first to report its failure
_OPT_OUT = "To run separate copies instead, set OARLOCK_MPI=0."


class _LastWords(io.StringIO):
    """Stands in for standard error, and keeps the last message."""

    def write(self, text: str) -> int:
        if text.startswith(("error: ", "Usage: ", "Traceback ")) or self.tell() > 1 << 16:
            self.truncate(self.seek(0))
        return super().write(text)


def _join(started: Launch) -> World:
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=True)
        from mpi4py import MPI
    except (ImportError, RuntimeError):  # the second is for mpi4py with no MPI library
        raise Error(
            f"this is one of {started.ranks} ranks, and working together needs an extra. "
            f"Install it: pip install 'oarlock[mpi]'. {_OPT_OUT}"
        ) from None
    from oarlock.trainer.mpi.world import World

    library = MPI.get_vendor()[0]
    # Started by Open MPI, another library would end the process with a riddle.
    if library == "Open MPI" or not started.is_open_mpi:
        MPI.Init_thread(MPI.THREAD_FUNNELED)  # some libraries are slower with more
        if MPI.COMM_WORLD.size == started.ranks:
            return World(MPI)
    raise Error(
        f"{started.ranks} ranks were started, but {library} cannot find them. To use a cluster's "
        "own MPI: pip uninstall mpich. With srun, give it an --mpi option that the library "
        f"knows, such as --mpi=pmi2. {_OPT_OUT}"
    )


def _require_same_versions(world: World) -> None:
    import numpy as np  # its random numbers may change between versions

    own = f"oarlock {__version__} with NumPy {np.__version__}"
    for number, other in enumerate(world.collect(own), 1):
        if other != own:
            raise Error(
                f"rank {number} has {other}, and rank 0 has {own}. Install the same on all."
            )


def _status_of(world: World, command: Callable[..., object]) -> int:
    try:
        world.settle()
        _require_same_versions(world)
        try:
            command(obj=world)
        except SystemExit as end:
            if end.code:
                return end.code if isinstance(end.code, int) else _FAILURE
        world.meet()
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return _FAILURE if isinstance(error, RunError) else _MISTAKE
    except world.Fault as fault:
        fix = "A rank or the network may have failed. Go on with --resume."
        print(f"error: MPI: {str(fault).splitlines()[0]} {fix}", file=sys.stderr)
        return _FAILURE
    except BaseException:
        traceback.print_exc()
        return _FAILURE
    return 0


def run_as_rank(started: Launch, command: Callable[..., object]) -> NoReturn:
    """`command` takes the ranks as `obj`, prints any error, and exits."""
    try:
        world = _join(started)
    except Error as error:
        if not started.local_number:  # with no MPI, a host cannot know what the others say
            print(f"error: {error}", file=sys.stderr)
        sys.exit(_MISTAKE)
    real_stderr, last_words = sys.stderr, _LastWords()
    if not world.is_first:
        logging.disable(logging.WARNING)
        sys.stdout, sys.stderr = open(os.devnull, "w"), last_words  # noqa: PTH123, SIM115
    if not (status := _status_of(world, command)):
        sys.exit(0)
    if not world.is_first:
        message = last_words.getvalue().strip().removeprefix("error: ")
        # After a signal the first rank is saving. Otherwise it may be long in reading its data.
        patience = math.inf if status > _SIGNALLED else _PATIENCE + world.number
        with contextlib.suppress(world.Fault):  # the first rank may be the one that is gone
            world.report(message, status == _MISTAKE, patience)
        print(f"error: rank {world.number}, on {world.host}: {message}", file=real_stderr)
    for stream in (sys.stdout, real_stderr):
        stream.flush()
    world.abort(status)
