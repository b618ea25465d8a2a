"""Libraries that are installed only on request."""

from __future__ import annotations

import importlib
from typing import Any

from oarlock.errors import Error


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except Exception as error:  # a library that was built for another NumPy raises anything
        install = f'pip install "oarlock[{extra}]"'  # cmd.exe knows no single quotes
        if is_absent(error, module):
            raise Error(f"{purpose} needs an extra. Install it: {install}") from None
        raise Error(
            f"{purpose} needs {module.partition('.')[0]}, which is installed but fails to load: "
            f"{type(error).__name__}: {error}. Upgrade it, or {install} in a new environment."
        ) from None


def is_absent(error: Exception, module: str) -> bool:
    """Whether an import failed for want of the module itself, and not of something it needs."""
    return isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
