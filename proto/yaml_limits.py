"""Keeps a small YAML text from becoming a huge one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import yaml

DEEPEST, MOST_REPEATED = 64, 4_000_000  # levels; and characters that aliases may add
_LEAST_SIZE = 8  # characters that any value counts for


class LimitError(yaml.MarkedYAMLError):
    """A text that passes a limit. Its `problem` is a whole message."""


class _Composer(yaml.composer.Composer, yaml.resolver.Resolver):
    """Makes a tree of a parser's events, within the limits."""

    peek_event: Callable[[], Any]

    def __init__(self) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.resolver.Resolver.__init__(self)
        self._depth = 0
        self._size = 0
        self._repeated = 0
        self._sizes: dict[int, int] = {}  # of each anchored value, with its own aliases written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        before = self._size
        mark = event.start_mark
        if self._depth == DEEPEST:
            problem = f"it is nested too deeply. The limit is {DEEPEST} levels."
            raise LimitError(problem=problem, problem_mark=mark)
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._size += _LEAST_SIZE + len(getattr(event, "value", ""))
            if event.anchor:
                self._sizes[id(node)] = self._size - before
            return node
        size = self._sizes.get(id(node), 0)  # one that holds itself is refused when it is read
        self._size = self._size + size
        self._repeated = self._repeated + size
        if self._repeated > MOST_REPEATED:
            problem = f"its aliases repeat more than {MOST_REPEATED:,} characters. Use a block."
            raise LimitError(problem=problem, problem_mark=mark)
        return node


class Loader(_Composer, yaml.BaseLoader):
    """The loader for what people write, whose parser has the clearer messages."""

    def __init__(self, text: str) -> None:
        yaml.BaseLoader.__init__(self, text)
        _Composer.__init__(self)


class FastLoader(_Composer, yaml.CBaseLoader):
    """The loader for what Oarlock wrote, which may list many thousands of columns."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        _Composer.__init__(self)
