"""What the standard library's archives raise on damaged compressed data."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator


def _errors() -> Iterator[type[Exception]]:
    # A Python can be built without lzma, and zstd came with 3.14.
    names = {"zlib": "error", "lzma": "LZMAError", "compression.zstd": "ZstdError"}
    for module, name in names.items():
        with contextlib.suppress(ImportError):
            yield getattr(importlib.import_module(module), name)


DECOMPRESSION_ERRORS = tuple(_errors())
