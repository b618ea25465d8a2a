"""Caffe's layers that move or pick values, as native ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from oarlock.interop.caffe.axes import reshaped, swapped
from oarlock.interop.caffe.net_builder import NetBuilder, Tops


def _concat(net: NetBuilder) -> Tops:
    param = net.layer.concat_param
    bottoms = net.bottoms(None)
    given = param.concat_dim if param.HasField("concat_dim") else param.axis
    axis = net.row_axis(given, bottoms[0])
    shapes = [net.shape(x) for x in bottoms]
    if not all(shapes) or (axis == 1 and {len(shape) for shape in shapes} <= {1, 3}):
        return [net.add("concat", *bottoms)]
    if len({(len(shape), shape[: axis - 1], shape[axis:]) for shape in shapes}) > 1:
        raise net.error(
            f"its bottoms are {', '.join(str(list(shape)) for shape in shapes)} after the batch. "
            f"Make them the same, except along axis {axis}."
        )
    fronts = [swapped(net, x, axis) for x in bottoms]
    shape = (sum(each[axis - 1] for each in shapes), *net.shape(fronts[0])[1:])
    return [swapped(net, reshaped(net, net.add("concat", *fronts), shape), axis)]


def _flatten(net: NetBuilder) -> Tops:
    param = net.layer.flatten_param
    (x,) = net.bottoms()
    shape = net.shape(x)
    first = net.row_axis(param.axis, x)
    last = net.axis(param.end_axis, x)
    if not shape or (first, last) == (1, len(shape)):
        return [net.add("flatten", x)]
    if last < first and param.axis:
        raise net.error(f"its end_axis, {param.end_axis}, is before its axis, {param.axis}.")
    merged = math.prod(shape[first - 1 : last])
    return [net.add("reshape", x, shape=(*shape[: first - 1], merged, *shape[last:]))]


def _reshape_sizes(net: NetBuilder, old: list[int]) -> list[int]:
    """What a Reshape makes of a blob's sizes. Both have the batch."""
    param = net.layer.reshape_param
    dims = list(param.shape.dim)
    start = param.axis if param.axis >= 0 else len(old) + param.axis + 1
    stop = len(old) if param.num_axes == -1 else start + param.num_axes
    misfit = net.error(
        f"its bottom is {old}, which does not fit the shape {dims} from axis {param.axis} on. "
        "A 0 copies the bottom's size, and one -1 takes what is left."
    )
    if not 0 <= start <= stop <= len(old) or 0 in dims[len(old) - start :]:
        raise misfit
    new = [*old[:start], *(n or old[i] for i, n in enumerate(dims, start)), *old[stop:]]
    if new.count(-1) == 1:
        new[new.index(-1)] = math.prod(old) // -math.prod(new)
    if min(new, default=1) < 1 or math.prod(new) != math.prod(old):
        raise misfit
    return new


def _reshape(net: NetBuilder) -> Tops:
    (x,) = net.bottoms()
    if not net.shape(x):
        return [x]
    old = [net.batch_size(x), *net.shape(x)]
    new = _reshape_sizes(net, old)
    if new[:1] != old[:1]:
        net.refuse(f"a Reshape that changes the batch, from {old} to {new}")
    return [net.add("reshape", x, shape=new[1:] or [1])]


def _permute(net: NetBuilder) -> Tops:
    given = list(net.layer.permute_param.order)
    (x,) = net.bottoms()
    if given[:1] not in ([], [0]):
        net.refuse("a Permute that moves the batch, axis 0")
        return [x]
    if not net.shape(x):
        return [x]
    axes = range(len(net.shape(x)) + 1)
    order = given + [axis for axis in axes if axis not in given]
    if len(order) != len(axes):
        raise net.error(f"its order is {given}. Name each of the axes 0 to {axes[-1]} only once.")
    return [net.add("permute", x, order=order[1:])]


def _shuffle_channel(net: NetBuilder) -> Tops:
    groups = net.layer.shuffle_channel_param.group
    (x,) = net.bottoms()
    if not (shape := net.shape(x)):
        return [x]
    if not groups or shape[0] % groups:
        raise net.error(f"its group is {groups}. Give one that divides its {shape[0]} channels.")
    # Four sizes, since three would be stored as an image and cost two more transposes.
    grouped = reshaped(net, x, (groups, shape[0] // groups, math.prod(shape[1:]), 1))
    return [reshaped(net, swapped(net, grouped, 2), shape)]


def _slice(net: NetBuilder) -> Tops:
    param = net.layer.slice_param
    (x,) = net.bottoms()
    count = max(len(net.layer.top), 1)
    given = param.slice_dim if param.HasField("slice_dim") else param.axis
    axis = net.row_axis(given, x)
    length = net.shape(x)[axis - 1] if net.shape(x) and net.axis(given, x) else count
    if param.slice_point and len(param.slice_point) != count - 1:
        raise net.error(f"it has {count} tops, and {len(param.slice_point)} values of slice_point.")
    if not param.slice_point and length % count:
        raise net.error(f"its {count} tops do not divide {length}. Give slice_point.")
    points = list(param.slice_point) or [length * n // count for n in range(1, count)]
    ends = itertools.pairwise([0, *points, length])
    return [net.add("slice", x, axis=axis, start=a, stop=b) for a, b in ends]


def _crop(net: NetBuilder) -> Tops:
    param = net.layer.crop_param
    x, like = net.bottoms(2)
    net.spent.add(like.name)  # only its shape is read
    if not (net.shape(x) and net.shape(like)):
        return [net.add("data")]
    old, new = ([net.batch_size(each), *net.shape(each)] for each in (x, like))
    if len(old) != len(new):
        raise net.error(f"its bottoms are {old} and {new}. Give them the same number of axes.")
    axes = range(net.axis(param.axis, x), len(old))
    offsets = list(param.offset) or [0]
    if len(offsets) not in (1, len(axes)):
        raise net.error(
            f"it crops {len(axes)} axes, and has {len(offsets)} offsets. Give one for each, or "
            "one for all."
        )
    y = x
    for axis, start in zip(axes, itertools.cycle(offsets)):
        if start + new[axis] > old[axis]:
            raise net.error(
                f"along axis {axis} it takes {new[axis]} values from offset {start}, and there "
                f"are only {old[axis]}. Lower the offset, or change the size of the input."
            )
        if new[axis] < old[axis]:
            if not axis:
                net.refuse("Crop along axis 0")
            y = net.add("slice", y, axis=axis, start=start, stop=start + new[axis])
    # The top needs a layer of its own, to be an output under its name.
    return [net.add("reshape", x, shape=old[1:]) if y is x else y]


def _arg_max(net: NetBuilder) -> Tops:
    param = net.layer.argmax_param
    (x,) = net.bottoms()
    k = param.top_k
    if param.HasField("axis"):
        axis = net.row_axis(param.axis, x)
        return [net.add("top_k", x, k=k, axis=axis, gives_values=param.out_max_val or None)]
    row = reshaped(net, x, (math.prod(net.shape(x)),))
    y = net.add("top_k", row, k=k)
    if param.out_max_val:
        y = net.add("concat", y, net.add("top_k", row, k=k, gives_values=True))
    return [reshaped(net, y, (1 + param.out_max_val, k, *(1 for _ in net.shape(x)[2:])))]


SHAPERS: dict[str, Callable[[NetBuilder], Tops]] = {
    "ArgMax": _arg_max,
    "Concat": _concat,
    "Crop": _crop,
    "Flatten": _flatten,
    "Permute": _permute,
    "Reshape": _reshape,
    "ShuffleChannel": _shuffle_channel,
    "Slice": _slice,
}
