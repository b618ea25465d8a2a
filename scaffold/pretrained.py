"""The part of a bundled pretrained model that fine-tuning keeps."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.configs import examples

SHAPE, CROP = (3, 224, 224), 0.95
FEATURES = "features"
FROZEN = ("_conv1.*", "_bn1.*", "_layer1.*", "_layer2.*", "_layer3.*")  # all but the last stage


class Backbone(NamedTuple):
    weights: str  # its line of the config
    blocks: list[str]
    layers: list[str]  # after the data layer, up to the features


def backbone(name: str) -> Backbone:
    lines = examples()[name].read_text("utf-8").splitlines()
    start, end = (
        lines.index("  layers:"),
        next(i for i, line in enumerate(lines) if f"name: {FEATURES}," in line),
    )
    weights = next(line for line in lines if line.startswith("weights:"))
    return Backbone(weights, lines[lines.index("  blocks:") : start], lines[start + 2 : end + 1])
