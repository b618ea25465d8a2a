"""Looks at the data as a whole: which columns are inputs, which are targets, and how to split."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock.data.sentences import words
from oarlock.data.sources.arrays import TARGET_NAMES
from oarlock.data.table import Table, TableSource
from oarlock.data.tags import are_chunk_tags
from oarlock.errors import DataError, Error, suggest
from oarlock.scaffold import validation
from oarlock.scaffold.augment import crop_padding
from oarlock.scaffold.backbones import Backbone, Task, backbone_for
from oarlock.scaffold.column_names import is_written_index
from oarlock.scaffold.column_types import DROPPED, Guess, described, guess_input, natural_type
from oarlock.scaffold.forecasts import ForecastPlan, plan_forecast, require_numbers
from oarlock.scaffold.images import measure_images
from oarlock.scaffold.options import InitOptions
from oarlock.scaffold.pairs import closest_pair
from oarlock.scaffold.sample import Profile, Sample, take_sample
from oarlock.scaffold.sequence_pairs import sides_of
from oarlock.scaffold.targets import guess_targets

_CONLLU_TAGS = "4"  # UPOS
_CONLLU_WORDS = "2"
_FEWEST_ENTITIES = 100
_INPUT_TYPES = ("number", "category", "date", "text", "tokens", "labels", "series", "image")


@dataclass
class Survey:
    """All that a recipe needs to know of the data, and what `init` reports of it."""

    rows: int
    inputs: list[Guess]
    targets: list[Guess]
    dropped: list[Guess]
    data: dict[str, Any] = field(default_factory=dict)  # more for the data section
    shapes: dict[str, list[int]] = field(default_factory=dict)  # of images and masks
    forecast: ForecastPlan | None = None
    remarks: list[str] = field(default_factory=list)
    pair: Sequence[Guess] = ()  # the two texts that are compared, if there are several
    is_pair_alike: bool = False  # then it is how they differ that counts, and not what each says
    has_entities: bool = False  # its target is tags such as B-PER
    backbone: Backbone | None = None
    crop_padding: int = 0  # how far images may be shifted
    about_split: str = ""
    weight: str | None = None  # the column that says how much each row counts

    @property
    def is_plain_table(self) -> bool:
        """Whether it is numbers, categories, dates and labels alone, and no forecast."""
        kinds = {each.type for each in (*self.inputs, *self.targets)}
        return kinds <= {"number", "category", "date", "labels"} and not self.forecast


def survey(table: Table, source: TableSource, options: InitOptions) -> Survey:
    """What a table holds. It was opened from `source`, which a forecast reads again."""
    remarks: list[str] = []
    options = _with_own_names(options, table, remarks)
    sample = take_sample(table, options.targets)
    profiles = {name: Profile(sample, name) for name in table.names}
    targets = [profiles[name] for name in options.targets]
    if options.task == "seq2seq":
        _refuse_weight(options)
        given, wanted, rest = sides_of(profiles, options)
        about = "The validation rows are chosen at random, with copies of a source kept together."
        return Survey(sample.total, [given], [wanted], rest, remarks=remarks, about_split=about)
    columns = _guess_columns(table, profiles, options)
    inputs = [each for each in columns if each.type != DROPPED]
    dropped = [each for each in columns if each.type == DROPPED]
    found = Survey(sample.total, inputs, [], dropped, remarks=remarks, weight=options.weight)
    if _is_forecast(found, sample, targets, options):
        require_numbers(targets)
        found.targets = guess_targets(targets, inputs, InitOptions(task="forecast"))
        split = validation.of_forecast(options)
        _plan_forecast(found, source, profiles, options)
    else:
        if options.window or options.horizon or options.known or options.groups[1:]:
            raise Error(
                "--window, --horizon, --known and a second --group are for a forecast. Give --task "
                "forecast."
            )
        found.targets = guess_targets(targets, inputs, options)
        planner = validation.Planner(profiles, columns, targets[0], found.targets[0].type)
        split = planner.plan(options)
        _apply_split(found, split, options.types)
        _require_inputs(found, table)
        if split.is_by_time and found.targets[0].type == "number" and not options.task:
            remarks.append("To predict from earlier rows, give --task forecast.")
    if found.forecast or found.targets[0].type in ("tokens", "mask"):
        _refuse_weight(options)
    found.about_split = split.about
    found.shapes = measure_images(found.inputs, found.targets, sample)
    found.has_entities = found.targets[0].type == "tokens" and _are_entities(targets[0])
    found.pair, found.is_pair_alike = closest_pair(found.inputs, sample.rows)
    if options.pretrained:
        _plan_pretrained(found, options.pretrained, sample, options.fine_tune)
    elif options.fine_tune is not None:
        raise Error("--fine-tune and --no-fine-tune are for a pretrained model. Add --pretrained.")
    elif _would_gain_from_pretraining(found):
        remarks.append("--pretrained auto starts from a downloaded model, and often scores higher.")
    if not found.backbone or found.backbone.tuning:  # frozen features are computed only once
        found.crop_padding = crop_padding(found.inputs, found.targets, found.shapes, profiles)
    if options.balance:
        if not any(each.type == "category" for each in found.targets):
            raise Error("--balance is for a target that is one of several classes. Remove it.")
        for guess in (each for each in found.targets if each.type == "category"):
            guess.settings["balance"] = True
    return found


def _refuse_weight(options: InitOptions) -> None:
    if options.weight:
        raise Error("weight is for a model with one answer for each row. Remove it.")


def _of_matrix(table: Table, name: str) -> list[str]:
    """The columns of an array with this name."""
    pattern = re.compile(rf"{re.escape(name)}\[\d+\]", re.IGNORECASE)
    return [] if table.has_lines else list(filter(pattern.fullmatch, table.names))


def _own_names(table: Table, names: Iterable[str]) -> list[str]:
    found = (_of_matrix(table, name) or [table.names[table.position(name)]] for name in names)
    return list(dict.fromkeys(itertools.chain.from_iterable(found)))


def _is_conllu(table: Table) -> bool:
    if table.kind != "conll" or len(table.names) != 10 or not len(table.head):
        return False
    return list(table.head.columns[0][0][:1]) == ["1"]


def _has_label_first(table: Table) -> bool:
    """Whether it is two columns, of which the first has a few values and the second texts."""
    if len(table.names) != 2 or table.kind != "table":
        return False
    labels, texts = (table.head.texts(name) for name in table.names)
    are_texts = 2 * len({text for text in texts if len(words(text)) > 1}) > len(texts)
    are_numbers = all(map(table.parser.is_number, texts[:20]))
    return are_texts and not are_numbers and 2 * len(set(labels)) <= len(labels)


def _default_target(table: Table, task: str | None, remarks: list[str]) -> str:
    if _is_conllu(table):
        remarks.append(f"Column {_CONLLU_TAGS}, the parts of speech, is the target.")
        return _CONLLU_TAGS
    if table.kind != "table" or not table.has_lines:
        for name in TARGET_NAMES:
            if _of_matrix(table, name) or name in map(str.casefold, table.names):
                return name
    if task != "seq2seq" and _has_label_first(table):
        remarks.append(
            f"The first column, {table.names[0]!r}, is the target. --target names another."
        )
        return table.names[0]
    last = table.names[-1]
    if is_written_index(last) and len(table.names) > 1:  # Parquet has pandas' index last
        last = table.names[-2]
    remarks.append(f"The last column, {last!r}, is the target. --target names another.")
    return last


def _with_own_names(options: InitOptions, table: Table, remarks: list[str]) -> InitOptions:
    """The options with a target, and with each column named as the file has it."""
    types = {own: kind for name, kind in options.types.items() for own in _own_names(table, [name])}
    return dataclasses.replace(
        options,
        targets=_own_names(
            table, options.targets or [_default_target(table, options.task, remarks)]
        ),
        types=types,
        drop=_own_names(table, options.drop),
        time=_own_names(table, [options.time])[0] if options.time else None,
        weight=_own_names(table, [options.weight])[0] if options.weight else None,
        groups=_own_names(table, options.groups),
        known=_own_names(table, options.known),
    )


def _guess_columns(
    table: Table, profiles: Mapping[str, Profile], options: InitOptions
) -> list[Guess]:
    """A guess for each column but the targets."""
    skipped = set(options.targets)
    if table.kind in ("folder", "masks"):
        skipped.add("file")
    reasons = dict.fromkeys(options.drop, "as asked")
    if options.weight:
        reasons[options.weight] = "the weight of its row"
    if _is_conllu(table):
        annotations = set(table.names) - {_CONLLU_WORDS, *options.types}
        reasons |= dict.fromkeys(annotations, "new text does not have it")
    names = [name for name in table.names if name not in skipped]
    is_alone = sum(name not in reasons for name in names) == 1
    return [
        Guess(name, DROPPED, reasons[name])
        if name in reasons
        else _input(profiles[name], options.types.get(name), is_alone)
        for name in names
    ]


def _input(profile: Profile, kind: str | None, is_alone: bool) -> Guess:
    if kind is None:
        return guess_input(profile, is_alone)
    if kind not in _INPUT_TYPES:
        raise Error(f"--type: there is no type {kind!r}. {suggest(kind, _INPUT_TYPES)}")
    return described(profile, kind)


def _apply_split(found: Survey, split: validation.Validation, kept: Collection[str]) -> None:
    found.data |= split.data
    left_out = {each.name: each for each in split.left_out if each.name not in kept}
    found.inputs = [each for each in found.inputs if each.name not in left_out]
    found.dropped = [*left_out.values(), *(e for e in found.dropped if e.name not in left_out)]


def _require_inputs(found: Survey, table: Table) -> None:
    if not found.inputs:
        files_first = sorted(found.dropped, key=lambda each: not each.about.startswith("files"))
        reasons = "".join(f" {each.name!r}: {each.about}." for each in files_first[:3])
        raise DataError(
            f"{table.name}: no column is left to predict from.{reasons} --type COLUMN=TYPE "
            "keeps one; --task forecast predicts from the rows before."
        )


def _is_forecast(
    found: Survey, sample: Sample, targets: Sequence[Profile], options: InitOptions
) -> bool:
    """Whether a forecast is asked for, or the table has nothing but dates and quantities."""
    if options.task or options.window or options.horizon or options.known:
        return options.task in ("forecast", None)
    is_bare = {each.type for each in found.inputs} == {"date"} and sample.rows.table.kind == "table"
    return is_bare and all(natural_type(each) == "number" for each in targets)


def _plan_forecast(
    found: Survey, source: TableSource, profiles: Mapping[str, Profile], options: InitOptions
) -> None:
    columns = [*found.inputs, *found.dropped]
    plan = found.forecast = plan_forecast(source, options, profiles, columns)
    roles = dict.fromkeys(options.groups, "group")
    if plan.time_column:
        roles[plan.time_column] = "time"
        found.data["time_column"] = plan.time_column
    found.inputs = [
        *(Guess(name, role, f"{profiles[name].distinct:,} values") for name, role in roles.items()),
        *(dataclasses.replace(each, about=f"known ahead; {each.about}") for each in plan.known),
        *(
            dataclasses.replace(each, about=f"its earlier steps; {each.about}")
            for each in plan.past
        ),
    ]
    used = {each.name for each in found.inputs}
    found.dropped = [
        each if each.type == DROPPED else Guess(each.name, DROPPED, "perhaps not known ahead")
        for each in columns
        if each.name not in used
    ]
    found.remarks.append(plan.about)
    if plan.past or any(each.about == "perhaps not known ahead" for each in found.dropped):
        found.remarks.append("--known COLUMN reads a column for the steps that are forecast too.")


def _plan_pretrained(found: Survey, name: str, sample: Sample, fine_tune: bool | None) -> None:
    if found.forecast:
        raise Error("--pretrained is for text and photos, and not for a forecast. Remove it.")
    task = Task(found.inputs, found.targets, sample.rows, found.rows)
    backbone = found.backbone = backbone_for(name, task, fine_tune)
    found.remarks.append(backbone.about)
    for guess in backbone.reads:
        if guess.type == "image":
            shape = found.shapes[guess.name] = list(backbone.config.model.layers[0].shape)
            guess.about = f"read at {shape[1]}x{shape[2]}"


def _are_entities(target: Profile) -> bool:
    """Whether all its tags mark chunks, and enough do for training and validation to have some."""
    tags = Counter(tag for cell in target.rows.lists(target.name) for tag in cell)
    is_whole = len(target.rows) == target.total  # one stray tag would leave no such metric
    return is_whole and are_chunk_tags(list(tags)) and tags.total() - tags["O"] >= _FEWEST_ENTITIES


def _would_gain_from_pretraining(found: Survey) -> bool:
    """Whether it has words, or photos to sort into classes."""
    has_tags = found.targets[0].type == "tokens"
    has_text = any(each.type == "text" and each.size > 1 for each in found.inputs)
    has_photos = [shape[0] for shape in found.shapes.values()] == [3]
    return (has_tags or has_text or has_photos) and not found.forecast
