"""What the user told `init`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oarlock.data.read_options import ReadOptions
from oarlock.data.spelling import USUALLY_MISSING


@dataclass(frozen=True)
class InitOptions:
    data: Path
    targets: Sequence[str] = ()
    task: str | None = None
    test: Path | None = None
    label_map: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    drop: Sequence[str] = ()
    missing: Sequence[str] = ()
    time: str | None = None
    group: str | None = None
    split: str | None = None
    window: int | None = None
    horizon: int | None = None
    balance: bool = False
    pretrained: str | None = None
    told: Mapping[str, Any] = field(default_factory=dict)  # about the file

    def read_options(self) -> ReadOptions:
        missing = (*USUALLY_MISSING, *self.missing)
        return ReadOptions(missing_values=missing, targets=self.targets, **self.told)
