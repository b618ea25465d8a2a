"""The options of `init` and of `propose`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oarlock.data.read_options import ReadOptions
from oarlock.data.spelling import USUALLY_MISSING
from oarlock.data.table import Table, TableSource


@dataclass(frozen=True)
class InitOptions:
    """What the user settles, in place of a guess. The fields are the options of `oarlock init`."""

    targets: Sequence[str] = ()
    task: str | None = None
    test: Path | None = None
    label_map: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    drop: Sequence[str] = ()
    missing: Sequence[str] = ()
    time: str | None = None
    groups: Sequence[str] = ()
    known: Sequence[str] = ()
    split: str | None = None
    window: int | None = None
    horizon: int | None = None
    balance: bool = False
    pretrained: str | None = None
    fine_tune: bool | None = None
    weight: str | None = None  # the column that says how much each row counts; only `fit` has it
    read_overrides: Mapping[str, Any] = field(default_factory=dict)  # fields of ReadOptions

    @property
    def group(self) -> str | None:
        """The one group of a split."""
        return self.groups[0] if self.groups else None

    def read_options(self, source: TableSource) -> ReadOptions:
        usual = () if isinstance(source, Table) else USUALLY_MISSING
        return ReadOptions(
            missing_values=(*usual, *self.missing), targets=self.targets, **self.read_overrides
        )
