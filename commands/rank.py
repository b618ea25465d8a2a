"""A command as one rank of an MPI job: joining the others, keeping quiet, and ending the job."""

from __future__ import annotations

import contextlib
import io
import math
import os
import signal
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from oarlock.commands.ending import EXPECTED, FAILURE, MISTAKE, report_error
from oarlock.errors import Error, RunError
from oarlock.system.extras import is_absent
from oarlock.system.version import __version__
from oarlock.trainer.mpi.launch import Launch
from oarlock.trainer.mpi.world import World
from oarlock.trainer.signals import Stopped

_SIGNALLED = 128
_PATIENCE = 20  # seconds that a rank gives the first to report its failure
_OPT_OUT = "To run separate copies instead, set OARLOCK_MPI=0."


class _LastMessage(io.StringIO):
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
    except (ImportError, RuntimeError) as error:  # the second is for mpi4py with no MPI library
        reason = ""
        if not is_absent(error, "mpi4py"):
            reason = f"mpi4py fails to load: {' '.join(str(error).split())}. "
        raise Error(
            f"this is one of {started.ranks} ranks, and working together needs an extra. "
            f'{reason}Install it: pip install "oarlock[mpi]". {_OPT_OUT}'
        ) from None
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
    # NumPy's random numbers may change between versions.
    world.require_same(f"{__version__} and {np.__version__}", "the versions of Oarlock and NumPy")


class _Interrupts:
    """The signals outside training. Only the first rank acts on one: it may have runs to save."""

    def __init__(self) -> None:
        self._number = 0
        self._is_acting = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._receive)

    def _receive(self, number: int, _: object) -> None:
        self._number = number
        if self._is_acting:
            self.act()

    def act(self) -> None:
        """Raises Stopped for any signal so far, or else for the first one from now on."""
        self._is_acting = not self._number
        if self._number:
            raise Stopped(self._number)


def _status_of(world: World, command: Callable[..., object], interrupts: _Interrupts) -> int:
    try:
        if world.is_first:
            interrupts.act()
        world.settle()
        _require_same_versions(world)
        try:
            command(obj=world)
        except SystemExit as end:
            if end.code:
                return end.code if isinstance(end.code, int) else FAILURE
        world.meet()
    except EXPECTED as error:
        return report_error(error)
    except world.Fault as fault:
        fix = "A rank or the network may have failed. Go on with --resume."
        return report_error(RunError(f"MPI: {str(fault).splitlines()[0]} {fix}"))
    except BaseException:
        traceback.print_exc()
        return FAILURE
    return 0


def run_as_rank(started: Launch, command: Callable[..., object]) -> NoReturn:
    """Runs a command as one rank, and exits. `command` takes the ranks as `obj`."""
    interrupts = _Interrupts()
    try:
        world = _join(started)
    except Error as error:
        if not started.local_number:  # with no MPI, a host cannot know what the others say
            report_error(error)
        sys.exit(MISTAKE)
    real_stderr = sys.stderr
    last_message = _LastMessage()
    if not world.is_first:
        sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115
        sys.stderr = last_message
    if not (status := _status_of(world, command, interrupts)):
        sys.exit(0)
    if not world.is_first:
        message = last_message.getvalue().strip().removeprefix("error: ")
        # After a signal the first rank is saving. Otherwise it may be long in reading its data.
        patience = math.inf if status > _SIGNALLED else _PATIENCE
        with contextlib.suppress(world.Fault):  # the first rank may be the one that is gone
            world.report(message, status == MISTAKE, patience)
        print(f"error: rank {world.number}, on {world.host}: {message}", file=real_stderr)
    for stream in (sys.stdout, real_stderr):
        stream.flush()
    world.abort(status)
