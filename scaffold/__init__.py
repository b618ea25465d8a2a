"""From data to a TrainerConfig that suits it: what `oarlock init` does, below the command line.

`survey` decides what each column is and how to validate, and `recipes` builds a model for that.
A guess about what data means belongs here; one about how a file is written, in data/sniff/.
"""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import NamedTuple

from oarlock.data.column_index import numbered
from oarlock.data.images.lookup import MASK_WORDS, name_words
from oarlock.data.running_text import read_text
from oarlock.data.sources import STANDARD_INPUT, open_table
from oarlock.data.sources.folders import has_labels, subfolders, unwrapped
from oarlock.data.table import Table, TableSource, Warnings
from oarlock.errors import Error
from oarlock.model.resolved import prepare
from oarlock.proto import DataConfig, TrainerConfig
from oarlock.proto.commented_yaml import Comments
from oarlock.proto.config import HUB, Config, open_config
from oarlock.proto.source import Source
from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.draft import Draft
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.recipes import draft_for, language_model
from oarlock.scaffold.sequence_pairs import starts_with_data
from oarlock.scaffold.survey import Survey, survey
from oarlock.scaffold.validation import FORECAST_SHARE, validation_share
from oarlock.trainer.datasets import read_run_data

_MOST_DROPPED_LISTED = 20
_MOST_ROWS_TRIED = 200_000
_MOST_IMAGES_TRIED = 2000
_SHORTEST_TEXT = 100
_MOST_HELD_CHARACTERS = 100_000


class Proposal(NamedTuple):
    """A config for some data, and the reasons for it."""

    config: TrainerConfig
    comments: Comments  # for `commented_yaml.dump`
    survey: Survey  # what each column was taken for
    warnings: Warnings  # from reading the data


def propose(source: TableSource, options: InitOptions, folder: Path = Path()) -> Proposal:
    """A config that suits a file, a folder or a table in memory.

    Its paths start from `folder`. For a table in memory, it has no `data.train`.

    >>> table = Table.from_columns({"x": [0.5, 1.5, 2.5, 3.5], "y": ["a", "b", "a", "b"]})
    >>> propose(table, InitOptions(targets=["y"])).config.model.layers[-1].type
    'cross_entropy'
    """
    if isinstance(source, Path):
        _refuse_stream(source)
        source, test = _train_and_test(source)
        options = dataclasses.replace(options, test=options.test or test)
    draft = None
    if options.task == "language-model":
        warnings = Warnings()
        draft, found = _of_running_text(source, options, warnings)
    else:
        if options.task == "seq2seq":
            options = _with_header_settled(source, options)
        with open_table(source, options.read_options(source)) as table:
            found = survey(table, source, options)
        _remark_on_format(found, table, options)
        warnings = table.warnings
    try:
        draft = draft or draft_for(found)
        draft.config.data.MergeFrom(_data_section(source, options, found, folder))
        if (weights := draft.config.weights) and not weights.startswith(HUB):
            draft.config.weights = _path_from(folder, Path(weights))
    except UnicodeError:
        raise Error(f"{source}: a config is UTF-8, and a name here is not. Rename it.") from None
    except ValueError as error:  # protobuf's, for a number that is too large for its field
        raise Error(f"an option does not fit in a config: {error}. Lower it.") from None
    _add_comments(draft, found)
    return Proposal(draft.config, draft.comments, found, warnings)


def try_out(proposal: Proposal, path: Path, folder: Path) -> None:
    """Reads the data at `path` as training will, so that a fault shows now, unless it is large."""
    found = proposal.survey
    if found.rows > (_MOST_IMAGES_TRIED if found.shapes else _MOST_ROWS_TRIED):
        proposal.warnings.report()
        return
    message = open_config(proposal.config, folder=folder).message
    read_run_data(prepare(Config(message, Source(str(path)))))


def _with_header_settled(source: TableSource, options: InitOptions) -> InitOptions:
    with open_table(source, options.read_options(source)) as table:
        if not starts_with_data(table, options):
            return options
    return dataclasses.replace(options, read_overrides={**options.read_overrides, "header": False})


def _of_running_text(
    source: TableSource, options: InitOptions, warnings: Warnings
) -> tuple[Draft, Survey]:
    if isinstance(source, Path) and source.is_dir():
        raise Error("--task language-model reads one file of plain text. Join yours into one.")
    encoding = options.read_overrides.get("encoding", "")
    given = {key for key, value in vars(options).items() if value} | set(options.read_overrides)
    if given - {"task", "test", "pretrained", "fine_tune", "read_overrides", "encoding"}:
        raise Error("--task language-model takes only --test, --pretrained and --encoding.")
    text = read_text(source, encoding, warnings)
    if len(text) < _SHORTEST_TEXT:
        raise Error(f"{source}: it has {len(text)} characters. Give a text of thousands.")
    about = f"{len(text):,} characters, {len(set(text)):,} different ones"
    found = Survey(text.count("\n") + 1, [], [Guess("the next token", "text", about)], [])
    found.about_split = "The end of the text is held out."
    if options.pretrained:
        draft, remark = language_model.from_pretrained(options.pretrained, text)
    else:
        draft = language_model.from_scratch(text)
        remark = "--pretrained auto starts from a downloaded model, and writes far better English."
    found.remarks.append(remark)
    found.data["validation"] = min(0.1, round(_MOST_HELD_CHARACTERS / len(text), 4))
    return draft, found


def _refuse_stream(path: Path) -> None:
    is_device = path.exists() and not (path.is_file() or path.is_dir())
    if is_device or path == STANDARD_INPUT:
        raise Error("a config names a file, so init cannot read a stream. Save the data first.")


def _train_and_test(path: Path) -> tuple[Path, Path | None]:
    """The folders for training and for testing that a folder holds, or else the path itself."""
    parts = {each.name.casefold(): each for each in subfolders(unwrapped(path))}
    train = parts.get("train") or parts.get("training")
    if train is None or _has_masks_beside(train):
        return path, None
    held_out = (
        parts[name]
        for name in ("test", "testing", "val", "valid", "validation")
        if name in parts and has_labels(parts[name])
    )
    return train, next(held_out, None)


def _has_masks_beside(train: Path) -> bool:
    """Whether it has only the images, and their masks are in a folder such as train_masks."""
    names = (set(name_words(each.name)) for each in subfolders(train.parent))
    return any(words & MASK_WORDS for words in names) and not has_labels(train)


def _remark_on_format(found: Survey, table: Table, options: InitOptions) -> None:
    if table.kind == "conll":
        found.data["format"] = "conll"
        found.remarks.append("It is read as CoNLL, a token on each line. --format changes that.")
    elif table.kind == "labelled":
        found.data["format"] = "labelled"
        found.remarks.append("The first word of each line is its label. --format changes that.")
    elif table.kind == "table" and table.has_lines and table.names == numbered(len(table.names)):
        found.remarks.append(
            "The columns go by number. If the first row names them, give --header."
        )
    elif table.separator and "header" not in options.read_overrides and _has_only_words(found):
        found.remarks.append("The first row names the columns. If it is data, give --no-header.")


def _has_only_words(found: Survey) -> bool:
    """Whether no column has numbers, dates or a few classes, which would set a header apart."""
    columns = (*found.inputs, *found.targets)
    return all(each.type in ("text", "tokens", "symbols", "labels") for each in columns)


def _data_section(
    source: TableSource, options: InitOptions, found: Survey, folder: Path
) -> DataConfig:
    """The data section, but for its columns."""
    data = DataConfig(**{**options.read_overrides, **found.data})
    data.validation = data.validation or (
        FORECAST_SHARE if found.forecast else validation_share(found.rows, found.is_plain_table)
    )
    if isinstance(source, Path):
        data.train = _path_from(folder, source)
    if options.test:
        data.test = _path_from(folder, options.test)
    if options.missing:
        data.missing_values[:] = options.read_options(source).missing_values
    if found.crop_padding:
        data.augment.crop_padding = found.crop_padding
    return data


def _path_from(folder: Path, path: Path) -> str:
    """A path as a config has it: relative if it is near, so that the two can be moved together."""
    whole = path.parent.resolve() / path.name if path.name not in ("", "..") else path.resolve()
    try:
        relative = Path(os.path.relpath(whole, folder.resolve()))
    except ValueError:  # another drive
        return whole.as_posix()
    return (whole if relative.parts[:2] == ("..", "..") else relative).as_posix()


def _add_comments(draft: Draft, found: Survey) -> None:
    comments = draft.comments
    targets = ", ".join(each.name for each in found.targets)
    comments.above[()] = f"Predicts {targets}. `oarlock layers TYPE` explains a layer."
    comments.above["data", "validation"] = found.about_split
    comments.beside["data", "validation"] = (
        "held out, to score it"
        if draft.config.training.best_by == "last"
        else "held out, to pick the best pass"
    )
    comments.beside["data", "augment"] = "add `flip: true` if a mirror image means the same"
    training = draft.config.training
    notes = {
        "stops after so many passes with no gain": training.patience,
        "refit trains again on all the rows": training.refit,
    }
    comments.beside["training",] = "; ".join(note for note, applies in notes.items() if applies)
    dropped = [f"{each.name} ({each.about})" for each in found.dropped]
    if len(dropped) > _MOST_DROPPED_LISTED:
        dropped[_MOST_DROPPED_LISTED:] = ["..."]
    if dropped:
        comments.below["data", "columns"] = f"Left out: {', '.join(dropped)}"
