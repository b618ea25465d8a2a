"""Running stretches of kernel launches and cuBLAS calls, one by one or as a CUDA graph."""

from __future__ import annotations

import logging
from typing import Any, Protocol

from oarlock.kernels.cuda.gpu import Gpu

_log = logging.getLogger(__name__)
RUNS_BEFORE_CAPTURE = 2  # a plan for a ragged batch runs once, and would not repay its capture


class StreamCall(Protocol):
    """A kernel launch or a cuBLAS product, ready to go on a stream."""

    def issue(self, stream: int) -> None:
        """Neither allocates nor waits, so it can be captured."""


class Stretch:
    """Calls that run with no other thread's between them. They keep the arrays that they use."""

    def __init__(self, gpu: Gpu, calls: list[StreamCall]) -> None:
        self.gpu = gpu
        self.calls = calls

    def __call__(self) -> None:
        with self.gpu.lock, self.gpu.working_on("running a pass"):
            self._run()

    def _run(self) -> None:
        self._issue(self.gpu.cupy.cuda.get_current_stream().ptr)

    def _issue(self, stream: int) -> None:
        for call in self.calls:
            call.issue(stream)


class GraphedStretch(Stretch):
    """A stretch that becomes one CUDA graph once it has shown that it repeats."""

    def __init__(self, gpu: Gpu, calls: list[StreamCall]) -> None:
        super().__init__(gpu, calls)
        self._runs = 0
        self._graph: Any = None

    def _run(self) -> None:
        if self._runs == RUNS_BEFORE_CAPTURE:
            try:
                self._graph = self._capture()
            except self.gpu.failures as error:
                _log.warning(
                    "cannot capture a CUDA graph (%s), so its kernels are launched one by one. "
                    "OARLOCK_CUDA_GRAPHS=0 stops the attempts.",
                    error,
                )
        self._runs += 1
        if self._graph is None:
            super()._run()
        else:
            self._graph.launch()

    def _capture(self) -> Any:
        """Runs nothing."""
        stream = self.gpu.capture_stream
        stream.begin_capture()
        try:
            self._issue(stream.ptr)
        finally:
            graph = stream.end_capture()
        return graph
