"""From a value as a plan stores it to what a user gets."""

from __future__ import annotations

import numpy as np

from oarlock.graph.operation import Key, Operation
from oarlock.kernels.types import Array
from oarlock.layers.rows import places
from oarlock.values.ragged import Ragged
from oarlock.values.spec import Rows


def public_copy(stored: Array, key: Key, producer: Operation, rows: Rows) -> Array | Ragged:
    """A copy of a value on the host, with images as [rows, C, H, W] and sequences as a Ragged."""
    array = stored
    if producer.outputs[key].is_image:
        array = stored.transpose(0, 3, 1, 2)
    elif producer.is_data and not producer.stored.ids:
        array = stored.reshape(len(stored), *producer.layer.output.shape)
    if (lengths := rows.lengths) is None:
        return array.copy()
    if producer.layer.has_gaps:
        is_filled = array >= 0
        sequences = places(np, lengths)[0][is_filled]
        return Ragged(array[is_filled], np.bincount(sequences, minlength=len(lengths)))
    return Ragged(array.copy(), lengths, rows.sublengths)
