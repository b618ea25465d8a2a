"""The server: it warms a model up, and answers on uvicorn until it is told to stop."""

from __future__ import annotations

import contextlib
import functools
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn
from uvicorn.server import HANDLED_SIGNALS

from oarlock.model.predictor import TablePredictor
from oarlock.serving.access import Access
from oarlock.serving.app import application
from oarlock.serving.connection import BoundedConnection
from oarlock.serving.limits import Limits
from oarlock.serving.offers import endpoints_of, warm_up

_CHECKING_THREADS = 2
_IDLE_SECONDS = 75  # longer than a load balancer keeps a connection, so that it closes first
# Their warnings are about one request's rows: they would flood the log, and with clients' data.
_ROW_LOGGERS = ("oarlock.data", "oarlock.model")


class ModelServer:
    """A model behind HTTP. `title` names it in the description."""

    def __init__(
        self,
        predictor: TablePredictor,
        title: str,
        access: Access,
        limits: Limits,
        top_k: int | None = None,
    ) -> None:
        self._model_thread = ThreadPoolExecutor(1, "model")
        self._checking_threads = ThreadPoolExecutor(_CHECKING_THREADS, "checking")
        self.endpoints = list(endpoints_of(predictor, limits, top_k))
        with _without_row_warnings():
            items = dict(
                zip(self.endpoints, self._model_thread.map(warm_up, self.endpoints), strict=True)
            )
        app = application(items, title, access, limits, self._model_thread, self._checking_threads)
        connection: Any = functools.partial(BoundedConnection, seconds=limits.seconds)
        config = uvicorn.Config(
            app,
            http=connection,
            loop="asyncio",
            ws="none",
            lifespan="off",
            workers=1,
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def run(self, listener: socket.socket, on_ready: Callable[[], None] = lambda: None) -> None:
        """Answers until `stop`, SIGTERM or Ctrl-C, and then finishes what it has accepted."""
        with (
            self._stopping_on_signals(),
            _without_row_warnings(),
            self._model_thread,
            self._checking_threads,
        ):
            on_ready()
            self._server.run([listener])

    def stop(self) -> None:
        self._server.should_exit = True

    @contextlib.contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        """uvicorn raises its signals again once it has finished, which must not kill us then."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = HANDLED_SIGNALS if is_main else ()
        earlier = {number: signal.signal(number, lambda *_: self.stop()) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


@contextlib.contextmanager
def _without_row_warnings() -> Iterator[None]:
    levels = {log: log.level for log in map(logging.getLogger, _ROW_LOGGERS)}
    for log in levels:
        log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)
