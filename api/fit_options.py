"""The keywords of `fit`, checked and made the options of `init`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from oarlock.data.cells import as_text
from oarlock.errors import Error, suggest
from oarlock.scaffold.options import InitOptions

_CHOICES = {
    "task": (
        *("classification", "regression", "multilabel", "forecast", "tagging", "segmentation"),
        *("seq2seq", "language-model"),
    ),
    "split": ("stratified", "time", "group", "random"),
}
_FOR_A_FILE = (
    *("format", "encoding", "separator", "skip_rows", "header", "quotes", "sheet", "decimal"),
    "date_order",
)
# An option that can be repeated takes several values at once here, so its plural works too.
_PLURALS = {"target": "targets", "type": "types", "group": "groups"}
_LISTS = ("targets", "drop", "missing", "groups", "known")
_MAPPINGS = ("types", "label_map")
_NAMES = ("time", "weight", "pretrained")
_COUNTS = ("window", "horizon")
_FLAGS = ("balance", "fine_tune")


def init_options(keywords: Mapping[str, Any], columns: Collection[str] | None) -> InitOptions:
    """The options that these keywords stand for. One that is None is left to `init`.

    `columns` are the names that rows in memory have, and None stands for a file.
    """
    given = {_PLURALS.get(key, key): value for key, value in keywords.items() if value is not None}
    for_file = {key: given.pop(key) for key in _FOR_A_FILE if key in given}
    if for_file and columns is not None:
        raise Error(f"{next(iter(for_file))} is for reading a file, and these are rows. Remove it.")
    for key, value in given.items():
        if isinstance(value, tuple) and str(value) in (columns or ()):  # a name of several levels
            given[key] = str(value)
    fields = {key: _checked(key, value) for key, value in given.items()}
    return InitOptions(**fields, read_overrides=for_file)


def _checked(key: str, value: Any) -> Any:
    if key in _CHOICES:
        if value not in _CHOICES[key]:
            raise Error(f"there is no {key} {value!r}. {suggest(str(value), _CHOICES[key])}")
        return value
    if key in _LISTS:
        return _texts(key, value)
    if key in _MAPPINGS:
        if not isinstance(value, Mapping):
            raise Error(f"{key} is a {type(value).__name__}. Give a dict.")
        return {str(old): as_text(new) for old, new in value.items()}
    if key in _COUNTS:
        if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
            raise Error(f"{key} is {value!r}. Give a whole number, 1 or more.")
        return int(value)
    if key in _NAMES:
        return _name(key, value)
    if key in _FLAGS:
        return bool(value)
    if key == "test":
        return Path(value)
    singular = {plural: own for own, plural in _PLURALS.items()}
    fields = (*_CHOICES, *_LISTS, *_MAPPINGS, *_NAMES, *_COUNTS, *_FLAGS, *_FOR_A_FILE, "test")
    known = [*(singular.get(each, each) for each in fields), "num_passes", "seed", "overrides"]
    raise TypeError(f"fit has no keyword {key!r}. {suggest(key, known)}")


def _name(key: str, value: Any) -> str:
    if isinstance(value, list) or getattr(value, "ndim", 0) > 0:
        raise Error(
            f"{key.removesuffix('s')} takes a column's name, not its values. Add those to the rows."
        )
    return str(value)


def _texts(key: str, value: Any) -> list[str]:
    is_column = key == "targets" and hasattr(value, "shape") and not hasattr(value, "get_loc")
    is_several = isinstance(value, Iterable) and not isinstance(value, str) and not is_column
    return [_name(key, each) for each in (value if is_several else [value])]
