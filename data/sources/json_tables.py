"""The rows of a table that is one JSON value, in any `orient` of pandas' to_json."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from oarlock.data.read_options import ReadOptions
from oarlock.data.spelling import column_key

Record = dict[str, Any]


def flattened(record: Record, prefix: str = "") -> Record:
    """The record with `outer.inner` for each key within a key."""
    if not prefix and dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        if type(value) is dict:
            flat.update(flattened(value, f"{prefix}{key}."))
        else:
            flat[prefix + key.strip()] = value
    return flat


def records_of(document: Any, options: ReadOptions) -> list[Any]:
    """The records in a list or an object. Any other object is one record."""
    if isinstance(document, list):
        is_matrix = all(isinstance(row, list) for row in document)
        return [_by_number(row, options) for row in document] if is_matrix else document
    if not isinstance(document, dict) or _is_one_record(document, options):
        return [document]
    data: Any = document.get("data")
    columns = document.get("columns")
    if _are_all(data, list) and isinstance(columns, list):  # orient="split"
        return [dict(zip(map(str, columns), row, strict=False)) for row in data]
    values = list(document.values())
    if len(listed := [value for value in values if _are_all(value, dict)]) == 1:
        return list(listed[0])  # orient="table", or the answer of a web service
    if _are_all(values, list) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not _are_all(values, dict):
        return [document]
    if not _has_columns_outside(document.keys(), values[0].keys(), options):
        return values  # orient="index"
    index = dict.fromkeys(label for column in values for label in column)
    return [{name: column.get(label) for name, column in document.items()} for label in index]


def _are_all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def _by_number(row: list[Any], options: ReadOptions) -> Record:
    """The record of a list: the training file's columns, with or without the target."""
    names = list(options.column_names)
    if len(row) != len(names):
        names = [name for name in names if name not in options.targets]
    if len(row) != len(names):
        names = [str(number) for number in range(1, len(row) + 1)]
    return dict(zip(names, row, strict=True))


def _is_one_record(document: Record, options: ReadOptions) -> bool:
    """Whether it has a model's inputs, and not a list of many rows' values for each."""
    inputs = set(map(column_key, options.inputs))
    found = {column_key(key): value for key, value in flattened(document).items()}
    own = {key: value for key, value in found.items() if key in inputs}
    lists = set(map(column_key, options.lists))
    return any(key in lists or not isinstance(value, list) for key, value in own.items())


def _has_columns_outside(
    outer: Collection[str], inner: Collection[str], options: ReadOptions
) -> bool:
    """Whether the keys of an object of objects name its columns, or else its rows."""
    known = {*options.column_names, *options.inputs, *options.targets}

    def score(keys: Collection[str]) -> tuple[bool, bool, int]:
        has_words = not all(re.fullmatch(r"[-+\d:.TZ ]+", key) for key in keys)
        return has_words and not known.isdisjoint(keys), has_words, -len(keys)

    return score(outer) >= score(inner)
