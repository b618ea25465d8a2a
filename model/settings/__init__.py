"""The checks and the defaults of a config's data, optimizer and training sections.

They are below `trainer/` because every command refuses a faulty config, whether it trains or not.
"""

from __future__ import annotations

import functools
import math

from oarlock.errors import out_of_range, suggest
from oarlock.model.settings.forecast import check_forecast
from oarlock.model.settings.optimizer import (
    FORMULAS,
    SCHEDULES,
    find_conflict,
    method_of,
    methods_for,
)
from oarlock.proto import TrainerConfig
from oarlock.proto.config import Config

CHOICES = {
    "optimizer.formulas": tuple(FORMULAS),
    "optimizer.learning_rate_schedule": tuple(SCHEDULES),
    "data.split": ("stratified_group", "time", "latest_groups", "stratified", "group", "random"),
    "data.format": ("csv", "jsonl", "conll", "ts", "lines", "fasttext", "labelled"),
    "data.decimal": (".", ","),
    "data.date_order": ("dmy", "mdy"),
}
_SPLIT_NEEDS = {"group": ["group_column"], "latest_groups": ["group_column", "time_column"]}
_SHARE = (0, 1)
_AMOUNT = (0, math.inf)
_COUNT = (1, math.inf)
_TINY = (1e-30, math.inf)  # an epsilon of 0 would divide a zero gradient by zero
_RANGES = {
    "data.validation": _SHARE,
    "data.augment.rotation": (0, 360),
    "data.augment.brightness": (0, 10),
    "data.augment.contrast": (0, 10),
    "data.augment.saturation": (0, 10),
    "data.augment.hue": _SHARE,
    "optimizer.learning_rate": _AMOUNT,
    "optimizer.momentum": _SHARE,
    "optimizer.adam_beta1": _SHARE,
    "optimizer.adam_beta2": _SHARE,
    "optimizer.adam_epsilon": _TINY,
    "optimizer.ada_rou": _SHARE,
    "optimizer.ada_epsilon": _TINY,
    "optimizer.decay_rate": _AMOUNT,
    "optimizer.decay_rate_l1": _AMOUNT,
    "optimizer.gradient_clipping_norm": _AMOUNT,
    "optimizer.gradient_clipping_threshold": _AMOUNT,
    "optimizer.warmup_passes": (0, 1e9),
    "optimizer.schedule_factor": _SHARE,
    "optimizer.schedule_passes": (1e-9, math.inf),
    "optimizer.schedule_steps": _COUNT,
    "optimizer.schedule_power": _AMOUNT,
    "optimizer.min_learning_rate": _AMOUNT,
    "optimizer.average_decay": _SHARE,
    "optimizer.accumulate_batches": _COUNT,
    "training.batch_size": _COUNT,
    "training.num_passes": _COUNT,
    "training.top_k": _COUNT,
    "training.folds": (2, 1000),
    "training.saving_period_minutes": _AMOUNT,
}


def check_settings(config: Config) -> None:
    """Refuses an unknown choice, a number out of its range, and settings that conflict."""
    message, source = config
    for name, choices in CHOICES.items():
        section_name, key = name.split(".")
        section = getattr(message, section_name)
        if section.HasField(key) and (choice := getattr(section, key)) not in choices:
            raise source.error(
                (section_name, key), f"unknown {key} {choice!r}. {suggest(choice, choices)}"
            )
    method = message.optimizer.learning_method
    known = methods_for(message.optimizer)
    if method not in known:
        problem = f"unknown learning_method {method!r}. {suggest(method, known)}"
        raise source.error(("optimizer", "learning_method"), problem)
    if message.data.train:
        check_patience(config)
    for name, limits in _RANGES.items():
        *sections, key = name.split(".")
        section = functools.reduce(getattr, sections, message)
        for value in (value for field, value in section.ListFields() if field.name == key):
            for each in [value] if isinstance(value, int | float) else value:
                if fault := out_of_range(name, each, *limits):
                    raise source.error((*sections, key), fault)
    if message.training.prev_batch_state and message.training.batch_by_length:
        problem = "prev_batch_state needs the samples in order. Turn batch_by_length off."
        raise source.error(("training", "batch_by_length"), problem)
    if message.data.HasField("forecast"):
        check_forecast(config)
    if conflict := find_conflict(message.optimizer):
        raise source.error(("optimizer", conflict[0]), conflict[1])


def check_patience(config: Config) -> None:
    """Refuses early stopping without a validation split to stop by."""
    if config.message.training.patience and not config.message.data.validation:
        problem = "patience needs validation data. Add `validation: 0.1` to the data section."
        raise config.source.error(("training", "patience"), problem)


def settle_split(config: Config) -> None:
    """Checks data.split, and gives it its default."""
    data = config.message.data
    is_carried = config.message.training.prev_batch_state
    for key in ("time_column", "group_column"):
        if getattr(data, key) and not data.columns:
            raise config.source.error(("data", key), f"{key} needs `columns`: arrays have none.")
    for key in _SPLIT_NEEDS.get(data.split, ()):
        if not getattr(data, key):
            problem = f"a {data.split} split needs a {key}. Add one."
            raise config.source.error(("data", "split"), problem)
    if (data.validation or config.message.training.folds) and not data.split:
        has_window = data.HasField("forecast") or any(e.type == "window" for e in data.columns)
        is_ordered = data.time_column or has_window or is_carried or data.HasField("text")
        data.split = "time" if is_ordered else "stratified_group"


def write_out_defaults(config: TrainerConfig) -> None:
    """Sets each default, so that a stored config keeps its meaning whatever later ones are."""
    optimizer = config.optimizer
    training = config.training
    if training.HasField("num_passes"):
        training.ClearField("num_steps")
    for section in (optimizer, training):
        for field in section.DESCRIPTOR.fields:
            if field.has_default_value and not field.name.startswith(("adam_", "decay_")):
                setattr(section, field.name, getattr(section, field.name))
    if training.num_steps:  # the data settles them
        training.ClearField("num_passes")
    own = {
        **method_of(optimizer).defaults,
        **SCHEDULES[optimizer.learning_rate_schedule],
    }
    for key, default in own.items():
        if default is not None and not optimizer.HasField(key):
            setattr(optimizer, key, default)
