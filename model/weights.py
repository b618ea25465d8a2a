"""Finds a model's weights in whatever a user names."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from oarlock.errors import DataError, listed
from oarlock.graph.graph import Graph
from oarlock.interop import pytorch
from oarlock.interop.imported import ImportOptions
from oarlock.interop.importers import is_merged_model, open_foreign
from oarlock.interop.paddle import parameters as paddle
from oarlock.interop.unreadable import refuse_unreadable
from oarlock.kernels.types import Array
from oarlock.model.model_file import read_weights_of
from oarlock.model.opening import is_safetensors, stored_config
from oarlock.model.resolved import ResolvedConfig
from oarlock.model.transfer import transfer
from oarlock.proto.config import HUB
from oarlock.runtime.parameters import all_reshaped, reshaped
from oarlock.system.files import MODEL_NAME, read_bytes
from oarlock.system.npz import ZIP_START, read_npz

_log = logging.getLogger(__name__)


def _read(path: Path, graph: Graph) -> dict[str, Array]:
    """Those of the graph's parameters that a file or folder has, in whatever shape it has them."""
    wanted = graph.parameters
    if path.as_posix().startswith(HUB):
        path = pytorch.download(path.as_posix())
    refuse_unreadable(path, DataError)
    if os.path.isdir(path):
        if not (path / MODEL_NAME).exists():
            found = paddle.read_folder(path, wanted)
            if not found and (passes := sorted(path.glob("pass-[0-9]*/"))):
                raise DataError(
                    f"{path}: it has a folder for each pass. Name one, such as {passes[-1]}."
                )
            return found
        path /= MODEL_NAME
    start = read_bytes(path, DataError, limit=262)
    if is_safetensors(start):
        arrays = read_weights_of(path)
        return pytorch.renamed(arrays, graph) | {n: a for n, a in arrays.items() if n in wanted}
    if start.startswith(ZIP_START):
        return read_npz(path, wanted).loaded
    if start[257:] == b"ustar" or ".tar" in path.suffixes:
        return paddle.read_tar(path, wanted)
    if is_merged_model(start) and (merged := open_foreign(path, ImportOptions())):
        return dict(merged.weights or {})
    if path.suffix == ".caffemodel" or start[:1] in (b"\n", b"\x12", b"\xa2"):  # its first fields
        return _of_caffe(path, graph)
    raise DataError(
        f"{path}: not a file of parameters. Give an .npz, .safetensors or .caffemodel file, a run "
        "folder, or a PaddlePaddle folder, tar or merged model."
    )


def _of_caffe(path: Path, graph: Graph) -> dict[str, Array]:
    from oarlock.interop.caffe.blobs import read_caffemodel

    arrays = read_caffemodel(path)
    for name in arrays.keys() - graph.parameters.keys():
        layer, _, key = name[1:].rpartition(".")
        weights = graph.parameters.get(f"_{layer}.w0")
        if weights and key != "w0" and not graph.get_node(weights.layer).parameter("bias"):
            raise DataError(
                f"{path}: layer {layer!r} has more blobs there than in the net, as for a bias."
            )
    return arrays


def all_weights(path: Path, graph: Graph) -> dict[str, Array]:
    return all_reshaped(_read(path, graph), graph.parameters, str(path))


def starting_weights(path: Path, resolved: ResolvedConfig) -> dict[str, Array]:
    """The parameters that fit, for a new run. Says which do not, and so start afresh."""
    graph, kept, fresh = resolved.graph, {}, []
    found, stale = _read(path, graph), list[str]()
    if stored := stored_config(path):
        found, stale = transfer(found, stored, resolved)
    for name, each in graph.parameters.items():
        try:
            value = reshaped(name, each.spec.shape, found[name])
        except KeyError:
            fresh.append(f"{name} (not there)")
        except DataError:
            fresh.append(f"{name} ({list(found[name].shape)} there, {list(each.spec.shape)} here)")
        else:
            if name in stale:
                fresh.append(f"{name} (other classes)")
            else:
                kept[name] = value
    if not kept and not stale:
        raise DataError(f"{path}: none of its parameters fits this model: {listed(fresh)}.")
    _log.info("Starting from the weights in %s: loaded %s.", path, listed(kept) or "none")
    if fresh:
        _log.warning("these start afresh: %s.", ", ".join(fresh))
    if unlearned := [name for name in graph.frozen_parameters() if name not in kept]:
        _log.warning("these are frozen at their initial values: %s.", ", ".join(unlearned))
    return kept
