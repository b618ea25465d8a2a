"""Convolutional networks that start from nothing: one for a vector, and a U-Net."""

from __future__ import annotations

from oarlock.scaffold.column_types import Guess
from oarlock.scaffold.draft import SIZED, Draft
from oarlock.scaffold.recipes.heads import add_cost
from oarlock.scaffold.survey import Survey


def _convolution(draft: Draft, filters: int, name: str = "") -> str:
    draft.layer(
        "exconv", num_filters=filters, conv_conf={"filter_size": 3, "padding": 1}, bias=False
    )
    return draft.layer("batch_norm", name, active_type="relu")


def add_image(draft: Draft, survey: Survey, guess: Guess) -> str:
    _, height, width = shape = survey.shapes[guess.name]
    draft.data(guess, shape=shape)
    side = min(height, width)
    filters = 16 if height * width > 1600 else 32
    while side >= 6:
        _convolution(draft, filters)
        draft.layer("pool", pool_conf={"size_x": 2})
        side //= 2
        filters = min(2 * filters, 128)
    return _convolution(draft, filters, f"{guess.name} features")


def add_segmenter(draft: Draft, survey: Survey) -> None:
    mask = survey.targets[0]
    shapes = survey.shapes
    images = [each for each in survey.inputs if each.type == "image"]
    names = [draft.data(each, shape=[shapes[each.name][0], *shapes[mask.name]]) for each in images]
    if len(names) > 1:
        draft.layer("concat", inputs=names)
    levels: list[tuple[int, str]] = []
    for filters in (16, 32, 48):
        levels.append((filters, _convolution(draft, filters, f"level{len(levels)}")))
        draft.layer("pool", pool_conf={"size_x": 2})
    _convolution(draft, 64)
    _convolution(draft, 64)
    for filters, skip in reversed(levels):
        doubling = {"filter_size": 2, "stride": 2}
        grown = draft.layer("exconvt", f"{skip} grown", num_filters=filters, conv_conf=doubling)
        draft.layer("concat", inputs=[grown, skip])
        _convolution(draft, filters)
    out = draft.layer("exconv", "out", SIZED, conv_conf={"filter_size": 1}, active_type="softmax")
    add_cost(draft, "cross_entropy", out, mask, shape=shapes[mask.name])
