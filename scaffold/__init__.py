"""`oarlock init`: from a look at some data to the text of a config."""

from __future__ import annotations

import dataclasses
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from oarlock.data.column_index import numbered
from oarlock.data.images.lookup import MASK_WORDS, name_words
from oarlock.data.sources import open_table
from oarlock.data.sources.folders import has_labels, subfolders, unwrapped
from oarlock.data.spelling import USUALLY_MISSING
from oarlock.data.table import Warnings
from oarlock.errors import Error
from oarlock.scaffold.draft import flow
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.recipes import Recipe
from oarlock.scaffold.survey import Survey, survey
from oarlock.scaffold.validation import validation_share


class Proposal(NamedTuple):
    text: str
    survey: Survey
    warnings: Warnings


def propose(wishes: InitOptions, folder: Path) -> Proposal:
    """The config's paths start from `folder`."""
    if (
        wishes.data.exists() and not (wishes.data.is_file() or wishes.data.is_dir())
    ) or wishes.data == Path("-"):
        raise Error("a config names a file, so init cannot read a stream. Save the data first.")
    wishes = _with_parts(wishes)
    with open_table(wishes.data, wishes.read_options()) as table:
        found = survey(table, wishes)
    if table.kind == "conll":
        found.data["format"] = "conll"
        found.remarks.append("It is read as CoNLL, a token on each line. --format changes that.")
    elif table.kind == "table" and table.has_lines and table.names == numbered(len(table.names)):
        found.remarks.append(
            "The columns go by number. If the first row names them, give --header."
        )
    elif table.separator and "header" not in wishes.told and _has_only_words(found):
        found.remarks.append("The first row names the columns. If it is data, give --no-header.")
    return Proposal(
        "".join(f"{line}\n" for line in _lines(wishes, found, folder)), found, table.warnings
    )


def _has_only_words(found: Survey) -> bool:
    """Whether no column has numbers, dates or a few classes, which would set a header apart."""
    columns = (*found.inputs, *found.targets)
    return all(each.type in ("text", "tokens", "labels") for each in columns)


def _with_parts(wishes: InitOptions) -> InitOptions:
    """A folder may hold one for training, and one for testing."""
    parts = {each.name.casefold(): each for each in subfolders(unwrapped(wishes.data))}
    train = parts.get("train") or parts.get("training")
    if train is None or _has_masks_beside(train):
        return wishes
    held_out = (
        parts[name]
        for name in ("test", "testing", "val", "valid", "validation")
        if name in parts and has_labels(parts[name])
    )
    return dataclasses.replace(wishes, data=train, test=wishes.test or next(held_out, None))


def _has_masks_beside(train: Path) -> bool:
    """Whether it has only the images, and their masks are in a folder such as train_masks."""
    names = (set(name_words(each.name)) for each in subfolders(train.parent))
    return any(words & MASK_WORDS for words in names) and not has_labels(train)


def _from(folder: Path, path: Path) -> str:
    """A path near the config is relative, so that the two can be moved together."""
    whole = path.parent.resolve() / path.name if path.name not in ("", "..") else path.resolve()
    try:
        relative = Path(os.path.relpath(whole, folder.resolve()))
    except ValueError:  # another drive
        return whole.as_posix()
    return (whole if relative.parts[:2] == ("..", "..") else relative).as_posix()


def _comment(text: str, indent: str = "") -> str:
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.fill(
        printable, 100, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# "
    )


def _lines(wishes: InitOptions, found: Survey, folder: Path) -> Iterator[str]:
    recipe = Recipe(found)
    optimizer, training = recipe.training()
    yield _comment(
        f"Predicts {', '.join(each.name for each in found.targets)}. `oarlock layers TYPE` "
        "explains a layer."
    )
    if recipe.backbone:
        yield f"{recipe.backbone.weights}  # or a safetensors file of your own"
    yield from ("model:", *(recipe.backbone.blocks if recipe.backbone else ()))
    yield from ("  layers:", *recipe.draft.layers)
    if recipe.parameters:
        yield from ("  parameters:", *(f"    - {flow(entry)}" for entry in recipe.parameters))
    yield from ("data:", f"  train: {flow(_from(folder, wishes.data))}")
    if wishes.test:
        yield f"  test: {flow(_from(folder, wishes.test))}"
    yield _comment(found.about_split, "  ")
    yield f"  validation: {validation_share(found.rows)}  # held out, to pick the best pass"
    missing = {"missing_values": [*USUALLY_MISSING, *wishes.missing]} if wishes.missing else {}
    yield from (
        f"  {key}: {flow(value)}" for key, value in ({**wishes.told} | found.data | missing).items()
    )
    if found.augment:
        hint = "add `flip: true` if a mirror image means the same"
        yield f"  augment: {flow(found.augment)}  # {hint}"
    yield from ("  columns:", *recipe.draft.columns)
    if found.dropped:
        yield _comment(
            "Left out: "
            + ", ".join(f"{each.name} ({each.about})" for each in found.dropped[:20])
            + (", ..." if len(found.dropped) > 20 else ""),
            "    ",
        )
    yield f"optimizer: {flow(optimizer)}"
    yield f"training: {flow(training)}  # stops after so many passes with no gain"
