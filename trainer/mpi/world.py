"""The ranks of an MPI job.

No call blocks within MPI. Each is started and then polled, so that a rank which is waiting can
still hear of a failure, run a signal handler, give up on a silent rank, and lend its core.
"""

from __future__ import annotations

import enum
import os
import pickle
import socket
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
import numpy.typing as npt

from oarlock.errors import Error, RunError, listed
from oarlock.system.cores import usable_cores
from oarlock.system.ranks import Ranks, Value
from oarlock.system.resources import core_share

_TIMEOUT = 600.0  # seconds
# A rank that meets a failure a moment after another should report it as its own.
_GRACE = 0.5
_LONGEST_SLEEP = 0.02
_ROLL_CALL = 2  # seconds for the ranks to answer
_PIECE = 1 << 27  # values in one call, since MPI counts in 32 bits
_yield_core = getattr(os, "sched_yield", lambda: time.sleep(0))


class Tag(enum.IntEnum):
    """The kinds of message from one rank to another."""

    FAILURE, HANDSHAKE, REQUEST, REPLY, HALT, ROLL_CALL = range(6)


class Failure(NamedTuple):
    """What a rank reports to the first when it cannot go on."""

    host: str
    message: str
    is_mistake: bool


def _timeout() -> float:
    text = os.environ.get("OARLOCK_MPI_TIMEOUT", str(_TIMEOUT))
    try:
        if (seconds := float(text)) > 0:
            return seconds
    except ValueError:
        pass
    raise Error(f"OARLOCK_MPI_TIMEOUT is {text!r}. Give a number of seconds, such as 600.")


def _pieces(array: npt.NDArray[Any]) -> Iterator[npt.NDArray[Any]]:
    flat = array.reshape(-1)
    return (flat[start : start + _PIECE] for start in range(0, len(flat), _PIECE))


def _packed(value: object) -> npt.NDArray[np.uint8]:
    return np.frombuffer(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)


class World(Ranks):
    """The ranks of MPI_COMM_WORLD."""

    def __init__(self, mpi: Any) -> None:
        self._mpi = mpi
        self._comm = mpi.COMM_WORLD
        self.Fault: type[Exception] = mpi.Exception
        self.number = self._comm.rank
        self.count = self._comm.size
        self.host = socket.gethostname()
        self.timeout = _TIMEOUT
        self._hosts = ["an unknown host"] * self.count
        self._sums: list[Any] = []
        self._sent: list[Any] = []

    def settle(self) -> None:
        """Shares out each host's cores."""
        self.timeout = _timeout()
        places = self.exchange((self.host, usable_cores()))
        self._hosts = [host for host, _ in places]
        self.local_number = self._hosts[: self.number].count(self.host)
        neighbours = [cores for host, cores in places if host == self.host]
        self.cores = core_share(neighbours, self.local_number)

    def wait_until(self, is_done: Callable[[], object], asleep: bool = False) -> None:
        """Polls until `is_done`, or until the timeout.

        `asleep` has no timeout. It is not for transfers, which move only when polled.
        """
        # The others wait longer, since only the first can tell which rank is at fault.
        started = time.monotonic()
        limit = self.timeout * (1 if self.is_first else 2)
        while not is_done():
            if (waited := time.monotonic() - started) > _GRACE:
                self.raise_failures()
                if not self.is_first and self.has_message(Tag.ROLL_CALL):
                    self.send(self.receive(Tag.ROLL_CALL)[1], 0, Tag.ROLL_CALL)
            if asleep:
                time.sleep(min(waited / 8, _LONGEST_SLEEP))
            elif waited < limit:
                _yield_core()
            else:
                raise RunError(
                    f"{self._silent_ranks()} has not answered for {limit:g} s, and may have hung. "
                    "Go on with --resume. If it is only slow, raise OARLOCK_MPI_TIMEOUT."
                )

    def _silent_ranks(self) -> str:
        """The ranks that hang, in words. Those that are only waiting answer a roll call."""
        silent = set(range(1, self.count)) if self.is_first else {0}
        if self.is_first:
            for rank in silent:
                self.send(None, rank, Tag.ROLL_CALL)
            deadline = time.monotonic() + _ROLL_CALL
            while time.monotonic() < deadline:
                if self.has_message(Tag.ROLL_CALL):
                    silent.remove(self.receive(Tag.ROLL_CALL)[0])
                _yield_core()
        return listed(f"rank {n} (on {self._hosts[n]})" for n in sorted(silent)) or "the network"

    def _wait(self, request: Any, asleep: bool = False) -> None:
        if not request.Test():
            self.wait_until(request.Test, asleep)

    def meet(self) -> None:
        self._wait(self._comm.Ibarrier(), asleep=True)

    def stack(self, array: npt.NDArray[Any]) -> npt.NDArray[Any]:
        every = np.empty((self.count, *array.shape), array.dtype)
        self._wait(self._comm.Iallgather(array.ravel(), every))
        return every

    def stacking(self, array: npt.NDArray[Any], every: npt.NDArray[Any]) -> Callable[[], None]:
        start = self._comm.Iallgather
        mpi = self._mpi
        sent, received = ((mpi.buffer(each), mpi.BYTE) for each in (array, every))
        return lambda: self._wait(start(sent, received))

    def highest(self, number: int) -> int:
        return int(self.stack(np.array([number], np.int64)).max())

    def _gathered(self, value: Value, for_all: bool) -> list[Value]:
        own = _packed(value)
        sizes = self.stack(np.array([len(own)]))[:, 0]
        every = np.empty(sizes.sum() if for_all or self.is_first else 0, np.uint8)
        gather = self._comm.Iallgatherv if for_all else self._comm.Igatherv
        self._wait(gather(own, (every, sizes.tolist()) if len(every) else None))
        parts = np.split(every, sizes.cumsum()[:-1]) if len(every) else []
        return [pickle.loads(part.data) for part in parts]

    def exchange(self, value: Value) -> list[Value]:
        return self._gathered(value, for_all=True)

    def collect(self, value: Value) -> list[Value]:
        gathered: list[Any] = self._gathered(None if self.is_first else value, for_all=False)
        return gathered[1:]

    def from_first(self, make: Callable[[], Value]) -> Value:
        made = [make()] if self.is_first else []
        content = _packed(made)
        self.meet()
        size = self.stack(np.array([len(content)]))[0, 0]
        content = content if made else np.empty(size, np.uint8)
        for piece in _pieces(content):
            self._wait(self._comm.Ibcast(piece))
        value: Value = (made or pickle.loads(content.data))[0]
        return value

    def start_sum(self, array: npt.NDArray[Any]) -> None:
        self._sums += [self._comm.Iallreduce(self._mpi.IN_PLACE, each) for each in _pieces(array)]

    def advance_sums(self) -> None:
        self._sums = [each for each in self._sums if not each.Test()]

    def finish_sums(self) -> None:
        while self._sums:
            self._wait(self._sums[0])
            del self._sums[0]

    def send(self, value: object, rank: int, tag: Tag) -> Callable[[], object]:
        """Starts to send, and returns a function that moves it on and says if it has gone."""
        self._sent = [each for each in self._sent if not each.Test()]
        self._sent.append(request := self._comm.Isend(_packed(value), rank, tag))
        has_gone: Callable[[], object] = request.Test
        return has_gone

    def has_message(self, tag: Tag) -> bool:
        return bool(self._comm.Iprobe(tag=tag))

    def receive(self, tag: Tag) -> tuple[int, Any]:
        """The sender and the value of a message that has come."""
        status = self._mpi.Status()
        self._comm.Probe(tag=tag, status=status)
        content = np.empty(status.Get_count(self._mpi.BYTE), np.uint8)
        self._wait(self._comm.Irecv(content, status.source, tag))
        return status.source, pickle.loads(content.data)

    def raise_failures(self) -> None:
        """Raises what another rank has reported."""
        if self.is_first and self.has_message(Tag.FAILURE):
            rank, failure = self.receive(Tag.FAILURE)
            kind = Error if failure.is_mistake else RunError
            raise kind(f"rank {rank}, on {failure.host}: {failure.message}")

    def report(self, message: str, is_mistake: bool, patience: float) -> None:
        """Tells the first rank, which ends the job. It returns only if that has not happened."""
        has_gone = self.send(Failure(self.host, message, is_mistake), 0, Tag.FAILURE)
        deadline = time.monotonic() + min(patience, self.timeout) + self.number  # one at a time
        while time.monotonic() < deadline:
            has_gone()
            time.sleep(_LONGEST_SLEEP)

    def abort(self, status: int) -> NoReturn:
        time.sleep(0.2)  # the launcher drops the output that it has not yet passed on
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # MPI would add a message of its own
        self._comm.Abort(status)
        os._exit(status)
