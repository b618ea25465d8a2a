"""What `oarlock test` prints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.commands.text import score
from oarlock.commands.text_table import table

_MOST_CLASSES, _MOST_IN_MATRIX = 50, 25


def text(result: Mapping[str, float], details: Mapping[str, Any]) -> str:
    rows = [("samples", str(result["samples"]), "")]
    for key, value in result.items():
        beside = details.get(f"baseline_{key}")
        how = details.get(f"baseline/{key}", details.get("baseline"))
        if key != "samples":
            rows.append(
                (
                    key,
                    score(key, value),
                    "" if beside is None else f"baseline {score(key, beside)}: {how}",
                )
            )
    parts = [table(rows, "<<<")]
    for key in details:
        if key.startswith("classes"):
            parts += _by_class(key.removeprefix("classes"), details)
    return "\n\n".join(parts)


def _by_class(suffix: str, details: Mapping[str, Any]) -> Iterator[str]:
    classes, confusion = details[f"classes{suffix}"], details.get(f"confusion{suffix}")
    names = [name if name.isprintable() and name.strip() else repr(name) for name in classes]
    rows = [
        (name, f"{own['samples']:,}", *(f"{own[key]:.2%}" for key in ("precision", "recall", "f1")))
        for name, own in zip(names, classes.values(), strict=True)
    ]
    more = f"\n{len(rows) - _MOST_CLASSES:,} more classes are in the output of --json." * (
        len(rows) > _MOST_CLASSES
    )
    yield (
        table(
            [(f"class{suffix}", "samples", "precision", "recall", "f1"), *rows[:_MOST_CLASSES]],
            "<>>>>",
        )
        + more
    )
    if confusion and len(names) <= _MOST_IN_MATRIX:
        cells = [(name, *map(str, row)) for name, row in zip(names, confusion, strict=True)]
        yield table(
            [("true \\ predicted", *(name[:12] for name in names)), *cells], "<" + ">" * len(names)
        )
