"""A model's chat template, which comes from a stranger and so runs in Jinja's sandbox."""

from __future__ import annotations

import datetime
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from oarlock.errors import DataError, Error
from oarlock.proto import DataConfig
from oarlock.proto.config import CHAT_TEMPLATE, asset_text

_MOST_SECONDS = 2
_LONGEST_ADDITION = 1_000_000  # characters, beyond those of the messages


class _Sandbox(ImmutableSandboxedEnvironment):
    """The sandbox as transformers sets it up, with limits on time and size besides."""

    intercepted_binops = frozenset(("*", "**"))

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._deadline = time.monotonic() + _MOST_SECONDS
        self.filters["tojson"] = lambda value, **how: json.dumps(
            value, **{"ensure_ascii": False, **how}
        )
        self.globals["raise_exception"] = _fail
        self.globals["strftime_now"] = datetime.datetime.now().strftime

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() > self._deadline:
            _fail(f"it ran for over {_MOST_SECONDS} seconds")
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [len(each) if hasattr(each, "__len__") else abs(each) for each in (left, right)]
        if operator == "**" or sizes[0] * sizes[1] > _LONGEST_ADDITION:
            _fail("it makes too large a value")
        return super().call_binop(context, operator, left, right)


def _fail(message: str) -> None:
    raise ValueError(message)


def chat_prompt(data: DataConfig, messages: Sequence[Mapping[str, str]]) -> str:
    """The text after which the model answers the last of these messages."""
    if not (asset := asset_text(data, CHAT_TEMPLATE)):
        raise Error(
            "this model has no chat template. Leave out --chat, or use a model that was tuned to "
            "follow instructions."
        )
    room = _LONGEST_ADDITION + 2 * len(str(messages))
    pieces = []
    try:
        settings = json.loads(asset)
        template = _Sandbox().from_string(settings["template"])
        for piece in template.generate(
            settings["tokens"], messages=messages, add_generation_prompt=True
        ):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                _fail("it writes too much")
    except Exception as error:  # a template can raise anything
        raise DataError(f"the model's chat template failed: {error}. Leave out --chat.") from None
    return "".join(pieces)
