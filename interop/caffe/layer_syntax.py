"""A net's layers in the newer syntax, and of one phase."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.proto.schema import is_repeated
from oarlock.proto.source import FieldPath

_NEW_NAMES = {
    "SOFTMAX_LOSS": "SoftmaxWithLoss",
    "LRN": "LRN",
    "RELU": "ReLU",
    "TANH": "TanH",
    "BNLL": "BNLL",
    "ABSVAL": "AbsVal",
    "ARGMAX": "ArgMax",
    "MVN": "MVN",
    "HDF5_DATA": "HDF5Data",
}


class NetStep(NamedTuple):
    """One layer of a Caffe net."""

    layer: caffe.Layer
    path: FieldPath  # where it is written

    @property
    def has_phase(self) -> bool:
        return any(rule.HasField("phase") for rule in (*self.layer.include, *self.layer.exclude))


def tidy(value: float) -> float:
    """A float32 as it was written: 0.1, and not 0.10000000149."""
    choices = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    same = (
        c for c in choices if abs(c) < 3.4e38 and struct.pack("f", c) == struct.pack("f", value)
    )
    return next(same, value)


def find_file(name: str, beside: Path) -> Path | None:
    """The file that a prototxt names, or None.

    Caffe took it from the folder that it was run in, which was often above the prototxt's.
    """
    named = Path(name.replace("\\", "/"))
    above = (folder / named for folder in beside.absolute().parents)
    return next(filter(os.path.isfile, (*above, named, beside.parent / named.name)), None)


def with_fork_types(text: str) -> str:
    """A prototxt that parses though a fork added types to the enum of the older syntax."""
    known = caffe.Layer1.Type.keys()
    return re.sub(
        r"\btype[ \t]*:[ \t]*([A-Z]\w*)",
        lambda found: found[0] if found[1] in known else f'fork_type: "{found[1]}"',
        text,
    )


def _upgraded(old: caffe.Layer1) -> caffe.Layer:
    name = caffe.Layer1.Type.Name(old.type)
    new = caffe.Layer(type=old.fork_type or _NEW_NAMES.get(name) or name.title().replace("_", ""))
    for field, value in old.ListFields():
        if field.name in ("type", "fork_type", "param", "layer", "blobs_lr", "weight_decay"):
            continue
        if is_repeated(field):
            getattr(new, field.name).extend(value)
        elif field.message_type:
            getattr(new, field.name).CopyFrom(value)
        else:
            setattr(new, field.name, value)
    for key, values in (
        ("name", old.param),
        ("lr_mult", old.blobs_lr),
        ("decay_mult", old.weight_decay),
    ):
        for position, value in enumerate(values):
            setattr(
                new.param[position] if position < len(new.param) else new.param.add(), key, value
            )
    if old.HasField("layer"):
        new.type = "V0"
    return new


def _needed_inputs(net: caffe.Net) -> list[str]:
    """The net's `input`s. Caffe drops them if none has a shape: a layer then makes the blob."""
    if net.input_shape or net.input_dim:
        return list(net.input)
    layers: list[caffe.Layer | caffe.Layer1] = [*net.layers, *net.layer]
    made = {blob for each in layers if not each.bottom for blob in each.top}
    read = {blob for each in layers for blob in each.bottom}
    return [blob for blob in net.input if blob in read - made]


def all_steps(net: caffe.Net, prefix: FieldPath) -> Iterator[NetStep]:
    """Every layer of a net, in the newer syntax. Its declared inputs become an Input layer."""
    if blobs := _needed_inputs(net):
        inputs = caffe.Layer(name="input", type="Input", top=blobs)
        inputs.input_param.shape.extend(net.input_shape)
        for start in range(0, len(net.input_dim), 4):
            inputs.input_param.shape.add(dim=net.input_dim[start : start + 4])
        yield NetStep(inputs, (*prefix, "input"))
    for index, old in enumerate(net.layers):
        yield NetStep(_upgraded(old), (*prefix, "layers", index))
    for index, layer in enumerate(net.layer):
        yield NetStep(layer, (*prefix, "layer", index))


def _matches(rule: caffe.Rule, state: caffe.State) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or state.level >= rule.min_level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and set(rule.stage) <= set(state.stage)
        and not set(rule.not_stage) & set(state.stage)
    )


def is_active(step: NetStep, state: caffe.State) -> bool:
    """Whether the layer's include and exclude rules keep it in this state."""
    if step.layer.include:
        return any(_matches(rule, state) for rule in step.layer.include)
    return not any(_matches(rule, state) for rule in step.layer.exclude)
