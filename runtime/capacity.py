"""The capacity that a plan of sequences is recorded for, and the rows that a batch uses of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence

from oarlock.errors import DataError
from oarlock.graph.operation import Key, Operation
from oarlock.kernels.spare_rows import NeedsExactRows, SpareRows
from oarlock.layers.rows import lengths_of
from oarlock.runtime.batch_rows import arrange, arrange_one
from oarlock.values.spec import Rows

_SMALLEST_STEP = 32  # from one capacity to the next


def capacity_for(rows: int) -> int:
    """The next capacity above so many rows. From 128 on there are four to each doubling.

    It is never the count itself, so a value with no lengths cannot pass for one with spare rows.
    """
    step = max(_SMALLEST_STEP, (1 << rows.bit_length()) // 8)
    return (rows // step + 1) * step


def capacity_key(fed: Mapping[str, Rows]) -> Hashable:
    """What the batches that can share a plan have in common; None if this one needs its own.

    It says which inputs have the same lengths. So the checks of one such batch hold for them all.
    """
    distinct: dict[bytes, int] = {}
    key: list[Hashable] = []
    for _, total, lengths, _, sublengths in fed.values():
        if lengths is None:
            key.append(total)
        elif total and sublengths is None:
            same_as = distinct.setdefault(lengths.tobytes(), len(distinct))
            key.append((len(lengths), capacity_for(total), same_as))
        else:
            return None
    return tuple(key) if distinct else None


def exact_key(fed: Mapping[str, Rows]) -> Hashable:
    """What the batches with the same rows, lengths and sublengths have in common."""
    return tuple(
        (
            rows.total,
            *(each.tobytes() for each in (rows.lengths, rows.sublengths) if each is not None),
        )
        for rows in fed.values()
    )


def has_sequences(operation: Operation, rows: Mapping[Key, Rows]) -> bool:
    return any(rows[key].lengths is not None for key in (*operation.inputs, operation.output))


class PlanRows(Mapping[Key, Rows]):
    """The rows of each value in the batch that a plan holds.

    `recorded` has those that its arrays were made for, which at a capacity are more.
    """

    def __init__(
        self, operations: Sequence[Operation], fed: Mapping[str, Rows], at_capacity: bool
    ) -> None:
        self.recorded = arrange(operations, fed)
        self.spare = SpareRows()
        self._leaders: list[str] = []  # the first data layer with each of the distinct lengths
        self._places: dict[Key, int] = {}  # of each sequence's lengths among those
        self._current: list[Rows] = []  # the leaders'
        self._bound: list[bytes] = []  # the lengths that the tables are for
        self._limited = [op for op in operations if op.layer.max_length and at_capacity]
        if at_capacity:
            self._widen(operations, fed)

    def _widen(self, operations: Sequence[Operation], fed: Mapping[str, Rows]) -> None:
        for op in operations:
            if has_sequences(op, self.recorded) and not op.layer.takes_spare_rows:
                raise NeedsExactRows(f"layer {op.owner!r} takes no spare rows")
        widened = dict(fed)
        distinct: dict[bytes, Rows] = {}
        for name, (_, total, lengths, *_) in fed.items():
            if lengths is None:
                continue
            if lengths.tobytes() not in distinct:
                capacity = capacity_for(total)
                own = self.spare.add_lengths(lengths, capacity)
                distinct[lengths.tobytes()] = Rows(name, capacity, own)
            widened[name] = distinct[lengths.tobytes()]._replace(name=name)
        try:
            self.recorded = arrange(operations, widened)
        except DataError:
            raise NeedsExactRows("plain rows meet the steps of sequences") from None
        places = {id(rows.lengths): place for place, rows in enumerate(distinct.values())}
        for key, rows in self.recorded.items():
            if rows.lengths is not None:
                self._places[key] = places[id(rows.lengths)]
        self._leaders = [rows.name for rows in distinct.values()]
        self._current = [fed[name] for name in self._leaders]
        self._bound = list(distinct)

    def bind(self, fed: Mapping[str, Rows]) -> None:
        """Takes on the lengths of a batch with the plan's `capacity_key`."""
        current = [fed[name] for name in self._leaders]
        all_lengths = list(map(lengths_of, current))
        wanted = [lengths.tobytes() for lengths in all_lengths]
        if wanted == self._bound:
            return
        self._bound = []  # an error or an interrupt may leave the rest half done
        self._current = current
        for op in self._limited:
            arrange_one(op, self)
        self.spare.bind(all_lengths)
        self._bound = wanted

    def __getitem__(self, key: Key) -> Rows:
        if key not in self._places:
            return self.recorded[key]
        _, total, lengths, *_ = self._current[self._places[key]]
        return Rows(self.recorded[key].name, total, lengths)

    def __iter__(self) -> Iterator[Key]:
        return iter(self.recorded)

    def __len__(self) -> int:
        return len(self.recorded)
