"""Libraries that are installed only on request."""

from __future__ import annotations

import importlib
from typing import Any

from oarlock.errors import Error


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise Error(
            f"{purpose} needs an extra. Install it: pip install 'oarlock[{extra}]'"
        ) from None
