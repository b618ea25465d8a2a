"""A prototxt of a net or of a solver, as a config."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path

from oarlock.errors import ConfigError, listed, suggest
from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.interop.caffe.cutting import cut_after, how_to_cut
from oarlock.interop.caffe.data_layers import READERS, declared_inputs, read_data
from oarlock.interop.caffe.layer_syntax import (
    NetStep,
    all_steps,
    find_file,
    is_active,
    with_fork_types,
)
from oarlock.interop.caffe.layers import CONVERTERS
from oarlock.interop.caffe.losses import LOSSES
from oarlock.interop.caffe.net_builder import NetBuilder
from oarlock.interop.caffe.solver import convert
from oarlock.interop.imported import Imported, ImportOptions
from oarlock.proto import TrainerConfig, text_format
from oarlock.proto.config import Config
from oarlock.proto.formats import decoded, read_config_bytes
from oarlock.proto.source import FieldPath, Source

# They say how or where Caffe computed, read, tested or logged, and not what.
_HARMLESS = {
    *("engine", "force_nd_im2col", "force_backward", "debug_info", "stable_prod_grad"),
    *("share_mode", "blob_share_mode", "layer_wise_reduce", "solver_mode", "device_id"),
    *("backend", "prefetch", "rand_skip", "shuffle", "root_folder", "force_encoded_color"),
    *("test_net", "test_net_param", "test_state", "test_iter", "test_interval"),
    *("test_compute_loss", "test_initialization", "display", "average_loss"),
    *("snapshot_prefix", "snapshot_diff", "snapshot_format", "snapshot_after_train"),
}
_INPUTS = (*READERS, "Input")
_log = logging.getLogger(__name__)


def read_net(path: Path, options: ImportOptions) -> Imported:
    """A net's prototxt, with no solver."""
    return _read_net(path, Source(str(path), refusals=[]), TrainerConfig(), None, options)


def _read_net(
    path: Path,
    source: Source,
    config: TrainerConfig,
    state: caffe.State | None,
    options: ImportOptions,
) -> Imported:
    net = caffe.Net()
    unknown = text_format.parse_foreign(_text_of(path), net, source)
    return _converted(net, (), unknown, source, config, state, options)


def _text_of(path: Path) -> str:
    return with_fork_types(decoded(read_config_bytes(path), str(path)))


def read_solver(path: Path, options: ImportOptions) -> Imported:
    """A solver's prototxt, with the net that it holds or names."""
    solver = caffe.Solver()
    source = Source(str(path), refusals=[])
    unknown = text_format.parse_foreign(_text_of(path), solver, source)
    for key in unknown:
        if len(key) == 1 and key[0] not in _HARMLESS:
            source.refuse(f"the field {key[0]}", "the solver", key)
    config = convert(solver, source)
    state = caffe.State(phase=caffe.TRAIN)
    state.MergeFrom(solver.train_state)
    for inner in ("net_param", "train_net_param"):
        if solver.HasField(inner):
            return _converted(
                getattr(solver, inner), (inner,), unknown, source, config, state, options
            )
    named = solver.net or solver.train_net
    if (file := find_file(named, path)) is None:
        raise source.error(("net",), f"its net, {named!r}, is not there. Put it beside the solver.")
    return _read_net(file, Source(str(file), refusals=source.refusals), config, state, options)


def _active(
    net: caffe.Net, prefix: FieldPath, solver_state: caffe.State | None, options: ImportOptions
) -> list[NetStep]:
    """The layers of the phase that is imported."""
    steps = list(all_steps(net, prefix))
    state = caffe.State()
    state.MergeFrom(net.state)
    state.MergeFrom(solver_state or caffe.State())
    if options.phase:
        state.phase = caffe.TRAIN if options.phase == "train" else caffe.TEST
    elif not any(is_active(each, state) and not each.layer.bottom for each in steps):
        state.phase = caffe.TRAIN  # it has no input for testing
    if idle := [repr(each.layer.name) for each in steps if not is_active(each, state)]:
        _log.info("This is the %s net, without %s.", caffe.Phase.Name(state.phase), listed(idle))
    return [each for each in steps if is_active(each, state)]


def _converted(
    net: caffe.Net,
    prefix: FieldPath,
    unknown: Sequence[FieldPath],
    source: Source,
    config: TrainerConfig,
    state: caffe.State | None,
    options: ImportOptions,
) -> Imported:
    if not (steps := _active(net, prefix, state, options)):
        raise ConfigError(f"{source.name}: the net has no layers.")
    if options.last_layers:
        steps = cut_after(steps, options.last_layers)
    builder = NetBuilder(source, config, steps)
    unsupported = [key for key in unknown if key[-1] not in _HARMLESS]
    for key in unsupported:
        if key[:-1] == prefix:
            source.refuse(f"the field {key[-1]}", "the net", key)
    refused = []
    for position, step in enumerate(steps):
        builder.step = step
        before = len(source.refusals or ())
        own = [key for key in unsupported if key[: len(step.path)] == step.path]
        _add(builder, steps, options, own)
        if len(source.refusals or ()) > before and step.layer.type not in _INPUTS:
            refused.append(position)
            # With no shape, they cause no further errors.
            builder.blobs |= {blob: builder.add("data") for blob in step.layer.top}
    source.raise_refusals(how_to_cut(steps, refused))
    if options.last_layers:
        builder.spent |= {layer.name for layer in builder.blobs.values() if layer.type == "data"}
    for blob in options.shapes.keys() - builder.blobs.keys():
        raise ConfigError(
            f"--input-shape: there is no blob {blob!r}. {suggest(blob, builder.blobs)}"
        )
    return Imported(Config(config, source), aliases=builder.finish())


def _add(
    builder: NetBuilder,
    steps: Sequence[NetStep],
    options: ImportOptions,
    unsupported: Sequence[FieldPath],
) -> None:
    """Adds the builder's current step. `unsupported` are its fields that our schema lacks."""
    layer = builder.layer
    if layer.type not in (*CONVERTERS, *_INPUTS):
        builder.refuse(
            "Caffe's oldest syntax, V0" if layer.type == "V0" else f"the layer type {layer.type!r}"
        )
        return
    if layer.type == "Accuracy" and not any(each.layer.type in LOSSES for each in steps):
        builder.warn("it is left out, since accuracy is scored only where there is a loss.")
        return
    for key in unsupported:
        field = ".".join(part for part in key[len(builder.step.path) :] if isinstance(part, str))
        builder.source.refuse(f"the field {field} of {layer.type}", repr(layer.name), key)
    if any(layer.loss_weight) and layer.type not in LOSSES:
        builder.refuse("a loss_weight on a layer that is no loss")
    if layer.blobs:
        builder.refuse("weights within a prototxt")
    if layer.type == "Input":
        tops = declared_inputs(builder, options)
    elif layer.type in READERS:
        tops = read_data(builder, steps, options)
    else:
        tops = CONVERTERS[layer.type](builder)
    if len(layer.top) > len(tops) > 0:
        builder.refuse(f"a {layer.type} with {len(layer.top)} tops")
    builder.blobs |= dict(zip(list(layer.top) or [layer.name], tops, strict=False))
