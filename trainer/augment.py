"""Random changes to the images of a batch. They depend on the seed and the step alone."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from oarlock.errors import DataError
from oarlock.graph.operation import Key
from oarlock.kernels.reference import Kernels
from oarlock.kernels.types import Array, Program
from oarlock.model.settings.augment import AugmentedLayer
from oarlock.proto import AugmentConfig
from oarlock.runtime.plan import Plan

_GREY = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601
_TO_YIQ = np.array([_GREY, [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_FROM_YIQ = np.linalg.inv(_TO_YIQ)
_STREAM = 1  # keeps these draws apart from those of the seed's other uses
_DRAWN_TOGETHER = 4096  # samples; a NumPy call for each batch would cost more than the kernels do


class _Changes(NamedTuple):
    """What the kernels need, for each of many samples."""

    maps: Array
    holes: Array
    mixes: Array
    lifts: Array


def _draw(config: AugmentConfig, layer: AugmentedLayer, chances: Array) -> _Changes:
    """Each sample's changes, from 11 rows of numbers in [0, 1). All layers get the same ones."""
    channels, height, width = layer.shape
    flip, flip_vertical, down, across, spin, hole_y, hole_x, *colour = chances
    angle = math.radians(config.rotation) * (2 * spin - 1)
    signs = np.where(
        [config.flip_vertical & (flip_vertical < 0.5), config.flip & (flip < 0.5)], -1, 1
    )
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * signs
    centre = np.array([[height - 1], [width - 1]]) / 2
    crop = np.floor(np.array([down, across]) * (2 * config.crop_padding + 1)) - config.crop_padding
    shift = centre - (linear * centre).sum(1) + crop
    maps = np.concatenate([linear, shift[:, None]], 1).transpose(2, 0, 1)

    side = 0 if layer.is_target else config.cutout
    top, left = (
        np.floor(at * size) - side // 2 for at, size in ((hole_y, height), (hole_x, width))
    )
    holes = np.stack([top, top + side, left, left + side], 1).clip(
        0, [height, height, width, width]
    )
    mixes, lifts = _colours(config, channels, 2 * np.array(colour) - 1)
    return _Changes(
        maps.astype(np.float32, "C"),
        holes.astype(np.int32),
        mixes.astype(np.float32),
        lifts.astype(np.float32),
    )


def _colours(config: AugmentConfig, channels: int, swings: Array) -> tuple[Array, Array]:
    amounts = np.array([[config.brightness], [config.contrast], [config.saturation]])
    brightness, contrast, saturation = np.maximum(1 + amounts * swings[:3], 0)
    mixes = (brightness * contrast)[:, None, None]
    if channels == 3:  # hue and saturation are the angle and the length of a colour's I and Q
        angle = 2 * math.pi * config.hue * swings[3]
        chroma = np.zeros((len(mixes), 3, 3))
        chroma[:, 0, 0] = 1
        chroma[:, 1, 1] = chroma[:, 2, 2] = saturation * np.cos(angle)
        chroma[:, 2, 1] = saturation * np.sin(angle)
        chroma[:, 1, 2] = -chroma[:, 2, 1]
        mixes = mixes * np.einsum("ij,njk,kl->nil", _FROM_YIQ, chroma, _TO_YIQ)
    return mixes, brightness * (1 - contrast)


class Augmenter:
    """Flips, crops, rotates and recolours the images of each batch, in place."""

    def __init__(
        self,
        config: AugmentConfig,
        layers: Mapping[str, AugmentedLayer],
        kernels: Kernels,
        seed: int,
    ) -> None:
        self._config = config
        self._layers = layers
        self._kernels = kernels
        self._seed = seed
        self._drawn_for: tuple[int, int] | None = None
        self._drawn: dict[str, _Changes] = {}
        self._plan: Plan | None = None
        self._rows = 0  # of the batch that the program is for
        self._current: dict[str, _Changes] = {}  # the arrays that the program reads
        self._program: Program

    def apply(self, plan: Plan, step: int) -> None:
        """Changes the plan's copy of the batch."""
        first = self._first_layer(plan)
        _, rows, lengths, *_ = plan.rows[first]
        samples = plan.share.whole(first).samples
        steps = max(1, _DRAWN_TOGETHER // max(samples, 1))
        if self._drawn_for != (samples, step // steps):
            self._drawn_for = samples, step // steps
            chances = np.random.default_rng([self._seed, step // steps, _STREAM]).random(
                (11, steps * samples)
            )
            self._drawn = {
                name: _draw(self._config, each, chances) for name, each in self._layers.items()
            }
        if plan is not self._plan or rows != self._rows:
            self._record(plan, rows)
        start = step % steps * samples + plan.share.before(first).samples
        for name, current in self._current.items():
            for array, drawn in zip(current, self._drawn[name], strict=True):
                own = drawn[start : start + (rows if lengths is None else len(lengths))]
                # The frames of a sequence move alike.
                self._kernels.put(array, own if lengths is None else own.repeat(lengths, 0))
        self._program()

    def _first_layer(self, plan: Plan) -> Key:
        counts = {len(plan.inputs[name]) for name in self._layers}
        if len(counts) > 1:
            raise DataError(
                "the images to augment differ in their number of rows, so they cannot move "
                "together. Name the ones to change in data.augment.layers."
            )
        return Key(next(iter(self._layers)))

    def _record(self, plan: Plan, samples: int) -> None:
        config = self._config
        augment = self._kernels.augment
        recolours = config.brightness or config.contrast or config.saturation or config.hue
        with self._kernels.record() as steps:
            for name, layer in self._layers.items() if samples else ():
                own = self._current[name] = _Changes(
                    *(self._kernels.xp.asarray(a[:1].repeat(samples, 0)) for a in self._drawn[name])
                )
                x = plan.inputs[name].reshape(samples, *layer.shape)
                if recolours and not layer.is_target:
                    bands = x.reshape(samples, own.mixes.shape[1], -1)
                    augment.recolour(bands, own.mixes, own.lifts, layer.has_pixels)
                augment.warp(x, own.maps, own.holes)
        self._plan = plan
        self._rows = samples
        self._program = self._kernels.link(steps)
        if not samples:
            self._current.clear()
