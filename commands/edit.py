"""`oarlock edit`."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.api.edit_model import edit_model
from oarlock.commands.result_text import layer_table

_log = logging.getLogger(__name__)


def edit(model: str, edits: Sequence[tuple[str, Any]], output: Path | None) -> None:
    result = edit_model(model, edits, output)
    print(layer_table(result.graph))
    if result.had_weights:
        print(f"Kept: {_names(result.kept)}.\nReset: {_names(result.reset)}.")
    print(f"Frozen: {_names(result.graph.frozen_parameters())}.")
    if result.obstacle:
        _log.warning("it cannot be trained as it is: %s", result.obstacle)
    if output is None:
        _log.info("Nothing is written. To keep this, add: -o edited.safetensors")
    else:
        print(f"Wrote {output}.")


def _names(parameters: Sequence[str]) -> str:
    return ", ".join(parameters) or "nothing"
