"""The start of a model for images: its preprocessing, its patches and their positions."""

from __future__ import annotations

import math

import numpy as np

from oarlock.interop.huggingface.files import ModelFiles
from oarlock.interop.huggingface.net_builder import Net, StoredWeights
from oarlock.interop.huggingface.settings import Settings
from oarlock.kernels.types import Array

IMAGE = "image"  # the data layer
_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers
_CUBIC = -0.75  # the parameter of PyTorch's bicubic interpolation
_VIT_DEFAULTS = {"size": 224, "resample": 2, "image_mean": [0.5], "image_std": [0.5]}
_BIT_DEFAULTS = {
    "size": {"shortest_edge": 224},
    "resample": 3,
    "do_center_crop": True,
    "crop_size": 224,
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}


def _sides(settings: Settings, key: str) -> tuple[int, int]:
    """A height and a width, from one number or from an object with both."""
    if isinstance(settings.get(key), dict):
        return settings.within(key).whole("height"), settings.within(key).whole("width")
    return settings.whole(key), settings.whole(key)


def _resizing(processor: Settings, is_bit: bool) -> tuple[tuple[int, int], float]:
    """The size that images end up with, and the `crop` of their entry in data.columns."""
    size = processor.get("size")
    if not ("shortest_edge" in size if isinstance(size, dict) else is_bit):
        sides = _sides(processor, "size")
        if processor.flag("do_center_crop") and _sides(processor, "crop_size") != sides:
            raise processor.unsupported("crop_size")
        return sides, 0
    is_plain = not isinstance(size, dict)
    edge = processor.whole("size") if is_plain else processor.within("size").whole("shortest_edge")
    if not processor.flag("do_center_crop"):
        raise processor.unsupported("size")
    height, width = _sides(processor, "crop_size")
    if height != width or height > edge:
        raise processor.unsupported("crop_size")
    return (height, width), height / edge


def _add_pixels(net: Net, files: ModelFiles, config: Settings) -> tuple[int, int]:
    """Adds the data layer and its scaling, and returns the height and the width."""
    name = "preprocessor_config.json"
    given = Settings.read(files, name)
    kind = str(given.get("image_processor_type", given.get("feature_extractor_type", "")))
    is_bit = kind.startswith("Bit") or (not kind and config.get("model_type") == "dinov2")
    if kind and not is_bit and not kind.startswith(("ViT", "DeiT")):
        raise given.unsupported("image_processor_type")
    written = {key: value for key, value in files.json(name).items() if value is not None}
    defaults = _BIT_DEFAULTS if is_bit else _VIT_DEFAULTS
    processor = Settings(f"{files.name}: its {name}", defaults | written)
    processor.require({"do_resize": [True], "do_pad": [False]})

    sides, crop = _resizing(processor, is_bit)
    net.add("data", IMAGE, shape=[config.whole("num_channels", 3), *sides])
    interpolation = processor.choice("resample", 2, _FILTERS)
    net.column(IMAGE, "image", column=[IMAGE], interpolation=interpolation, crop=crop or None)

    # Our pixels are from 0 to 1, and its own from 0 to this.
    white = 255 * processor.number("rescale_factor", 1 / 255)
    white = round(white, 9) if processor.flag("do_rescale", True) else 255
    mean, std = [0.0], [1.0]
    if processor.flag("do_normalize", True):
        mean, std = processor.numbers("image_mean", ()), processor.numbers("image_std", ())
    if not white:
        raise processor.unsupported("rescale_factor")
    mean, std = ([each / white for each in own] for own in (mean, std))
    net.add("normalize", "body.normalized", mean=mean, std=std)
    return sides


def _bicubic(old: int, new: int) -> Array:
    """[new, old]: the matrix that resizes one axis as PyTorch does, with no antialiasing."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    far = abs(taps - centres[:, None])
    near_weights = ((_CUBIC + 2) * far - (_CUBIC + 3)) * far**2 + 1
    far_weights = _CUBIC * (((far - 5) * far + 8) * far - 4)
    matrix = np.zeros((new, old))
    places = np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)
    np.add.at(matrix, places, np.where(far <= 1, near_weights, far_weights))
    return matrix


def _resized_positions(table: Array, rows: int, columns: int) -> Array:
    """[1 + rows * columns, size]: the class token's vector, and those of another grid."""
    first, patches = table[0, :1], table[0, 1:]
    if len(patches) == rows * columns:
        return np.asarray(table[0])
    side = math.isqrt(len(patches))
    grid = patches.reshape(side, side, -1)
    down = np.tensordot(_bicubic(side, rows), grid, 1)
    resized = np.matmul(_bicubic(side, columns), down).reshape(rows * columns, -1)
    return np.concatenate([first, resized], dtype=np.float32)


def add_patches(net: Net, files: ModelFiles, config: Settings, stored: StoredWeights) -> int:
    """Adds the layers from an image to its class token and its patches, and returns their count."""
    height, width = _add_pixels(net, files, config)
    side = config.whole("patch_size", 16)
    if height % side or width % side:
        raise config.unsupported("patch_size")
    rows, columns = height // side, width // side
    projection = "embeddings.patch_embeddings.projection"
    filters = stored.tensor(f"{projection}.weight", lambda w: w.reshape(len(w), -1).T)
    positions = stored.tensor(
        "embeddings.position_embeddings", lambda table: _resized_positions(table, rows, columns)
    )
    net.add("blockexpand", "body.cut", block_expand_conf={"block_x": side, "block_y": side})
    net.add(
        "fc",
        "body.patches",
        {"w0": filters, "wbias": stored.tensor(f"{projection}.bias")},
        size=config.whole("hidden_size", 768),
    )
    net.add("class_token", "body.token", {"w0": stored.tensor("embeddings.cls_token", np.ravel)})
    steps = 1 + rows * columns
    net.add("position_embedding", "body.positions", {"w0": positions}, max_length=steps)
    return steps
