"""Which data layers `data.augment` changes, and the checks of its settings against them."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.errors import suggest
from oarlock.graph.graph import Graph
from oarlock.proto import AugmentConfig
from oarlock.values.spec import Spec


class AugmentedLayer(NamedTuple):
    """A data layer of images that augmentation changes."""

    shape: tuple[int, int, int]
    is_target: bool  # it moves with the images, but keeps its colours and gets no hole
    has_pixels: bool


def augmented_layers(config: AugmentConfig, graph: Graph) -> dict[str, AugmentedLayer]:
    """The layers to augment, by name. Settings that do not suit them are an error."""
    if not any(value for field, value in config.ListFields() if field.name != "layers"):
        return {}

    def fault(key: str, problem: str) -> Exception:
        return graph.source.error(("data", "augment", key), problem)

    data = graph.data_for(graph.objective) or graph.data
    found = {name: image for name, spec in data.items() if (image := _as_image(name, spec, graph))}
    for name in config.layers:
        if name not in found:
            raise fault("layers", f"{name!r} is not a data layer of images. {suggest(name, found)}")
    found = {name: found[name] for name in config.layers or found}
    if not found:
        raise fault("layers", "there is no image to augment. Give a data layer `shape: [C, H, W]`.")
    first = next(iter(found))
    _, height, width = found[first].shape
    for name, ((channels, *size), is_target, _) in found.items():
        if config.crop_padding and size != [height, width]:
            raise fault(
                "crop_padding",
                f"{first!r} is {height}x{width} and {name!r} {size[0]}x{size[1]}, so a crop would "
                "not move them alike. Remove it, or name the ones to change in `layers`.",
            )
        for key in ("saturation", "hue"):
            if getattr(config, key) and channels != 3 and not is_target:
                raise fault(key, f"{key} needs 3 channels, and {name!r} has {channels}. Remove it.")
    if config.crop_padding >= min(height, width):
        problem = f"a padding of {config.crop_padding} could crop away all of {first!r}"
        raise fault("crop_padding", f"{problem}, which is {height}x{width}. Lower it.")
    return found


def _as_image(name: str, spec: Spec, graph: Graph) -> AugmentedLayer | None:
    """The data layer as an image, if it has that shape or a layer reads it as one."""
    readers = [node for node in graph.nodes() if name in node.inputs]
    is_target = all(node.is_cost for node in readers)
    reads = (node.layer.reads[node.inputs.index(name)] for node in readers)
    shape = next((each.shape for each in (spec, *reads) if each.is_image), ())
    if spec.grid:
        return AugmentedLayer((1, spec.grid[0], spec.grid[1]), is_target=True, has_pixels=False)
    if shape and spec.size > shape[0]:
        return AugmentedLayer((shape[0], shape[1], shape[2]), is_target, bool(spec.pixels))
    return None
