"""The encoders: one for each type that an entry of data.columns can have, listed in TYPES."""

from __future__ import annotations

from oarlock.data.encoders.base import Encoder, EntryError, Role
from oarlock.data.encoders.categories import Category, Labels
from oarlock.data.encoders.images import Images, Masks
from oarlock.data.encoders.ngrams import Ngrams, NgramWeights
from oarlock.data.encoders.numbers import Date, Number
from oarlock.data.encoders.quantiles import Quantiles
from oarlock.data.encoders.series import LagWindow, Series
from oarlock.data.encoders.subwords import NextSubwords, Segments, Subwords, WordStarts
from oarlock.data.encoders.symbols import PreviousSymbols, Symbols
from oarlock.data.encoders.text import Text, Tokens
from oarlock.errors import suggest
from oarlock.proto import ColumnConfig, DataConfig

TYPES: dict[str, type[Encoder]] = {
    "number": Number,
    "quantiles": Quantiles,
    "category": Category,
    "labels": Labels,
    "date": Date,
    "text": Text,
    "ngrams": Ngrams,
    "ngram_weights": NgramWeights,
    "tokens": Tokens,
    "symbols": Symbols,
    "previous_symbols": PreviousSymbols,
    "subwords": Subwords,
    "segments": Segments,
    "word_starts": WordStarts,
    "next_subwords": NextSubwords,
    "series": Series,
    "window": LagWindow,
    "image": Images,
    "mask": Masks,
}


def encoder_for(entry: ColumnConfig, role: Role, data: DataConfig) -> Encoder:
    """The encoder of an entry of data.columns. Raises EntryError."""
    if entry.type not in TYPES:
        raise EntryError(f"unknown type {entry.type!r}. {suggest(entry.type, TYPES)}", "type")
    kind = TYPES[entry.type]
    read = ("layer", "type", "column", "fitted", "recent_times", *kind.fields)
    for field, _ in entry.ListFields():
        if field.name not in read:
            raise EntryError(
                f"the type {entry.type} has no use for {field.name}. Remove it.", field.name
            )
    is_numbered_from_zero = "0" in entry.column[:1] and entry.type == "tokens"
    if (kind.needs_column and not entry.column) or is_numbered_from_zero:
        raise EntryError(
            "it needs a column: its name, or its number from 1; -1 is the last.", "column"
        )
    if len(entry.column) > 1 and not kind.takes_several:
        raise EntryError(f"the type {entry.type} reads one column. Give each an entry.", "column")
    return kind(entry, role, data)
