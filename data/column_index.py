"""Finding a column by its name, by another spelling of that, or by its number."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from oarlock.data.spelling import column_key
from oarlock.errors import DataError, suggest


def numbered(count: int) -> list[str]:
    """The names of columns that have no header."""
    return [str(number) for number in range(1, count + 1)]


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for position, name in enumerate(names):
        found[name].append(position)
    return found


class ColumnIndex:
    """The positions of a file's columns. `known` are the training file's names, if any."""

    def __init__(self, file: str, names: Sequence[str], known: Iterable[str]) -> None:
        self._file = file
        self._names = names
        self._known = frozenset(known)
        self._by_name = _positions(names)

    @functools.cached_property
    def _by_key(self) -> dict[str, list[int]]:
        return _positions(map(column_key, self._names))

    @functools.cached_property
    def _absent(self) -> Counter[str]:
        """How many of the training file's names with each key this file lacks."""
        return Counter(column_key(name) for name in self._known if name not in self._by_name)

    def _spelled_like(self, name: str) -> list[int]:
        key = column_key(name)
        alike = self._by_key.get(key, []) if key else []
        if name not in self._known:
            return alike
        # Names that differed in the training file, such as x and X, never stand for each other.
        return [i for i in alike if self._names[i] not in self._known and self._absent[key] == 1]

    def find(self, name: str) -> int | None:
        """A column's position, or None if there is no such column."""
        alike = self._by_name.get(name, [])
        is_number = name.removeprefix("-").isdecimal()
        if not alike and not is_number:
            alike = self._spelled_like(name)
        if len(alike) > 1:
            raise DataError(
                f"{self._file}: columns {alike[0] + 1} and {alike[1] + 1} are both named "
                f"{name!r}. Rename one."
            )
        if alike:
            return alike[0]
        if is_number and name not in self._known and 1 <= abs(int(name)) <= len(self._names):
            return int(name) - 1 if int(name) > 0 else len(self._names) + int(name)
        return None

    def position(self, name: str) -> int:
        """A column's position. Raises DataError if there is no such column."""
        if len(alike := self._by_name.get(name, [])) == 1:
            return alike[0]
        if (found := self.find(name)) is not None:
            return found
        if name.lstrip("-").isdigit():
            hint = f"There are {len(self._names)}."
        else:
            hint = suggest(name, [n for n in self._names if n not in self._known] or self._names)
        raise DataError(f"{self._file}: it has no column {name!r}. {hint}")
