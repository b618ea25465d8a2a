"""What is known of a file before it is opened."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oarlock.data.spelling import USUALLY_MISSING, column_key


@dataclass(frozen=True)
class ReadOptions:
    """What a reader is given besides the file: the user's options, and what training saw.

    A field with the name of one of DataConfig means what it means there.
    """

    format: str = ""
    encoding: str = ""
    separator: str = ""
    skip_rows: int = 0
    header: bool | None = None
    quotes: bool | None = None
    sheet: str = ""
    decimal: str = ""
    date_order: str = ""
    usual_decimal: str = ""  # the training file's, for where this one leaves it open
    usual_date_order: str = ""
    usual_encoding: str = ""
    usual_format: str = ""
    missing_values: Sequence[str] = USUALLY_MISSING
    column_names: Sequence[str] = ()  # of the training file
    needs_header: bool = False
    inputs: Sequence[str] = ()
    targets: Sequence[str] = ()
    numeric: Sequence[str] = ()  # the columns that hold numbers
    lists: Sequence[str] = ()  # the inputs whose cells may be lists
    classes: Sequence[str] = ()
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)  # fitted, by column
    is_training_file: bool = False  # the one that a config's data.train names
    is_text: bool = False  # the only input is a text
    channels: int = 0  # if the only input is an image
    is_unlabelled: bool = False  # then a blank line is a row too, where a line is a whole row

    @functools.cached_property
    def known_keys(self) -> frozenset[str]:
        """The keys of the names that a header may have. Numbers would match a row of data."""
        known = (*self.column_names, *self.inputs, *self.targets)
        return frozenset(column_key(name) for name in known if not name.lstrip("-").isdigit())

    def named(self, own_input: str, own_target: str) -> list[str]:
        """The names for a reader's two columns: the model's, or else the reader's own."""
        pairs = (self.inputs, own_input), (self.targets, own_target)
        return [names[0] if len(names) == 1 and self.column_names else own for names, own in pairs]
