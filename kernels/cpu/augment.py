"""Launches of the kernels that move and recolour images."""

from __future__ import annotations

import math

import numpy as np

from oarlock.kernels.cpu.arguments import ImageShapes
from oarlock.kernels.cpu.launch import NativeFamily
from oarlock.kernels.reference.augment import AugmentKernels
from oarlock.kernels.types import Array


class CpuAugment(NativeFamily, AugmentKernels):
    """Image augmentation, with a share of the samples for each task."""

    def warp(self, x: Array, maps: Array, holes: Array) -> None:
        samples, channels, height, width = x.shape
        self.launch(
            "augment.warp",
            self.tasks_for(x.size, samples, per_thread=1),
            scratch=channels * (height + 4) * (width + 4),
            images=ImageShapes(samples, channels, height, width, height, width),
            x=x.view(np.float32),  # ids are only moved, so their bits stay as they are
            nearest=x.dtype.kind == "i",
            maps=maps,
            holes=holes,
        )

    def recolour(self, x: Array, mixes: Array, lifts: Array, clamp: bool) -> None:
        samples, bands, size = x.shape
        self.launch(
            "augment.recolour",
            self.tasks_for(x.size, samples, per_thread=1),
            x=x,
            samples=samples,
            bands=bands,
            size=size,
            mixes=mixes,
            lifts=lifts,
            lowest=0 if clamp else -math.inf,
            highest=1 if clamp else math.inf,
        )
