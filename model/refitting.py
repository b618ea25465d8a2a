"""The preprocessing of a run that does not start from nothing.

Further training fits its own data, and adds what the earlier model knew. Resuming, and using a
model's weights under another config, take the earlier preprocessing as it is.
"""

from __future__ import annotations

import copy
import itertools
import logging
from collections.abc import Sequence

from oarlock.data.table import Table
from oarlock.model.preprocessing import check_layers, clear_sizes, fit, open_pipeline, target_infos
from oarlock.model.settings import check_settings, settle_split
from oarlock.proto import DataConfig
from oarlock.proto.config import Config
from oarlock.system.patterns import matching

_log = logging.getLogger(__name__)


def refit(
    config: Config, initial: DataConfig | None, is_stored: bool, train_table: Table | None = None
) -> None:
    """Fits a new run's config to its training data, without losing what was known.

    `initial` is the data section of the model whose weights the run starts from, if that is not
    the config's own. A config that an earlier run stored keeps its classes, and gains any new ones.
    """
    check_settings(config)
    settle_split(config)
    check_layers(config)
    data = config.message.data
    own = copy.deepcopy(config.message.data)
    classes = {layer: list(each.classes) for layer, each in target_infos(config).items()}
    if is_stored:
        forget_fits(config)
    are_handwritten = [bool(entry.fitted or entry.vocabulary) for entry in data.columns]
    has_handwritten_text = bool(data.text.vocabulary)
    fit(config, train_table)
    earlier = initial or own
    news: list[str] = []
    for each, is_handwritten in zip(open_pipeline(config).encoders, are_handwritten, strict=True):
        has_classes = each.role.is_target and bool(each.target_info().classes)
        entries = (own if has_classes else earlier).columns
        if not is_handwritten:
            news += each.inherit([entry for entry in entries if entry.type == each.entry.type])
    if data.HasField("text") and not has_handwritten_text:
        data.text.vocabulary = "".join(sorted({*earlier.text.vocabulary, *data.text.vocabulary}))
    _extend_class_weights(config, classes)
    if news:
        _log.info("New in this data: %s.", "; ".join(dict.fromkeys(news)))


def _extend_class_weights(config: Config, before: dict[str, list[str]]) -> None:
    """Each class keeps its weight, and a new one gets 1."""
    now = target_infos(config)
    for layer in config.message.model.layers:
        label = layer.inputs[1].input_layer_name if len(layer.inputs) > 1 else ""
        if layer.class_weights and len(layer.class_weights) == len(before.get(label, ())):
            weights = dict(zip(before[label], layer.class_weights, strict=True))
            layer.class_weights[:] = [weights.get(name, 1) for name in now[label].classes]


def take_fits(config: Config, stored: DataConfig) -> None:
    """Replaces all that is fitted by what `stored` has for the entry in the same place."""
    forget_fits(config)
    data = config.message.data
    for entry, old in zip(data.columns, stored.columns, strict=True):
        entry.fitted.extend(old.fitted)
        entry.recent_times.extend(old.recent_times)
        if old.vocabulary:
            entry.vocabulary = old.vocabulary
    if data.HasField("text"):
        data.text.vocabulary = stored.text.vocabulary
    del data.assets[:]
    data.assets.extend(stored.assets)


def forget_fits(config: Config) -> None:
    """Clears all that was learned of the data, and the layers' sizes that follow from it."""
    clear_sizes(config)
    data = config.message.data
    for entry in data.columns:
        entry.ClearField("fitted")
        entry.ClearField("recent_times")
        entry.ClearField("vocabulary")
    if data.HasField("text"):
        data.text.ClearField("vocabulary")


def adopt_inputs(config: Config, stored: DataConfig) -> None:
    """Gives the entries that are not fitted those fits of a model that its weights depend on.

    The config's data may have other classes, so those are fitted on it.
    """
    check_layers(config)
    data = config.message.data
    encoders = open_pipeline(config).encoders
    for each, old in itertools.product(encoders, stored.columns):
        entry = each.entry
        if (entry.layer, entry.type) != (old.layer, old.type):
            continue
        if old.vocabulary and not entry.vocabulary:
            entry.vocabulary = old.vocabulary
        has_classes = each.role.is_target and entry.type in ("category", "labels", "mask")
        is_same = _are_same(entry.column, old.column, stored.column_names)
        if is_same and not entry.fitted and not (has_classes and data.train):
            entry.fitted.extend(old.fitted)
    if data.HasField("text"):
        data.text.vocabulary = data.text.vocabulary or stored.text.vocabulary


def _are_same(written: Sequence[str], resolved: Sequence[str], names: Sequence[str]) -> bool:
    return [found for name in written for found in matching(name, names)] == list(resolved)
