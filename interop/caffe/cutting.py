"""Cuts a Caffe net short, and finds where to cut one before what is not supported."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from oarlock.errors import ConfigError, listed, suggest
from oarlock.interop.caffe.layer_syntax import NetStep
from oarlock.system.shells import quoted

_NO_VALUES = ("Accuracy", "Silence")


def _sources(steps: Sequence[NetStep]) -> list[set[int]]:
    """For each step, the positions of those that wrote its bottoms."""
    writers: dict[str, int] = {}
    found = []
    for position, step in enumerate(steps):
        found.append({writers[blob] for blob in step.layer.bottom if blob in writers})
        writers |= dict.fromkeys(step.layer.top, position)
    return found


def _before(sources: Sequence[set[int]], ends: Iterable[int]) -> set[int]:
    """The steps that any of `ends` depends on."""
    found = {source for end in ends for source in sources[end]}
    for position in reversed(range(len(sources))):
        if position in found:
            found |= sources[position]
    return found


def _positions(steps: Sequence[NetStep]) -> dict[str, int]:
    """The step that each name stands for: the last of that name, or to write such a blob."""
    blobs = {blob: i for i, step in enumerate(steps) for blob in step.layer.top}
    return blobs | {step.layer.name: i for i, step in enumerate(steps) if step.layer.name}


def cut_after(steps: Sequence[NetStep], names: Sequence[str]) -> list[NetStep]:
    """The named steps, and all that they need."""
    positions = _positions(steps)
    for name in names:
        if name not in positions:
            raise ConfigError(
                f"--cut-after: there is no layer {name!r}. {suggest(name, positions)}"
            )
    ends = {positions[name] for name in names}
    return [steps[position] for position in sorted(ends | _before(_sources(steps), ends))]


def how_to_cut(steps: Sequence[NetStep], refused: Collection[int]) -> str:
    """What to do to import all that does not depend on the steps at these positions."""
    if not refused:
        return ""
    if readers := [repr(steps[i].layer.name) for i in refused if not steps[i].layer.bottom]:
        return (
            f"In place of {listed(readers)}, write a layer of the type Input with the same tops, "
            "and their sizes in `input_param { shape { dim: ... } }`."
        )
    sources = _sources(steps)
    lost = set(refused)
    for position, own in enumerate(sources):
        if own & lost:
            lost.add(position)
    kept = {
        position
        for position, (layer, _) in enumerate(steps)
        if position not in lost and layer.bottom and layer.type not in _NO_VALUES
    }
    positions = _positions(steps)
    options = []
    for end in sorted(kept - _before(sources, kept)):
        names = (steps[end].layer.name, *steps[end].layer.top)
        if name := next((each for each in names if positions.get(each) == end), None):
            options.append(f"--cut-after {quoted(name)}")
    if not options:
        return "Only its inputs come before that, so there is no place to cut the net."
    return (
        "To cut the net before that, and compute the rest from its outputs yourself, give "
        f"`oarlock import` these options:\n  {' '.join(options)}"
    )
