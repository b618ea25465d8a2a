"""`oarlock serve`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.commands.inputs import open_kernels
from oarlock.model.predictor import TablePredictor
from oarlock.serving.access import Access
from oarlock.serving.limits import Limits
from oarlock.serving.listening import Address, url_of
from oarlock.system.extras import import_extra

_log = logging.getLogger(__name__)


def serve(
    model: str,
    host: str,
    port: int,
    token: str | None,
    no_token: bool,
    allow_host: Sequence[str],
    limits: Limits,
    top_k: int | None,
    overrides: Sequence[str],
    **options: Any,
) -> None:
    for module in ("starlette", "uvicorn", "httptools"):
        import_extra(module, "serve", "serving a model")
    from oarlock.serving.server import ModelServer

    address = Address.of(host, port)
    access = Access.for_address(address.host, token, no_token, allow_host)
    with address.listen() as listener:  # first, since a model can take long to open
        predictor = TablePredictor.open(model, overrides, open_kernels=open_kernels, **options)
        server = ModelServer(predictor, Path(model).name or "model", access, limits, top_k)
        paths = ", ".join(each.path for each in server.endpoints)
        ready = f"Serving {paths} on {url_of(listener)}"
        server.run(listener, on_ready=lambda: _log.info("%s", ready))
    _log.info("Stopped.")
