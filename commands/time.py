"""`oarlock time`."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Any

from oarlock.commands.inputs import open_kernels
from oarlock.commands.result_text import table
from oarlock.model.opening import open_any
from oarlock.model.outputs import protect_run
from oarlock.model.resolved import ResolvedConfig
from oarlock.trainer.timing import Timing, time_model


def time(
    config: str,
    overrides: Sequence[str],
    seq_len: tuple[int, int],
    as_json: bool,
    device: str,
    threads: int | None,
) -> None:
    resolved, weights, _ = open_any(config, overrides)
    protect_run(resolved, None)
    kernels = functools.partial(open_kernels, device, threads)
    timing, sgemm = time_model(resolved, weights, seq_len, kernels)
    print(json.dumps(_json(resolved, timing, sgemm)) if as_json else _text(resolved, timing, sgemm))


def _json(resolved: ResolvedConfig, timing: Timing, sgemm: float) -> dict[str, Any]:
    return {
        "step_ms": timing.step_ms,
        "batch_size": resolved.config.training.batch_size,
        "update_ms": timing.update_ms,
        "gflops": timing.gflops,
        "sgemm_gflops": sgemm,
        "layers": [layer._asdict() for layer in timing.layers],
    }


def _text(resolved: ResolvedConfig, timing: Timing, sgemm: float) -> str:
    parts = [(resolved.graph.get_node(each.name).config.type, *each) for each in timing.layers]
    parts.append((resolved.config.optimizer.learning_method, "(update)", 0, timing.update_ms, 0))
    total = sum(forward + backward for _, _, forward, backward, _ in parts)
    rows = [("layer", "type", "forward ms", "backward ms", "share", "GFLOP/s", "of SGEMM")]
    for kind, name, forward, backward, gflops in parts:
        times = f"{forward:.3f}", f"{backward:.3f}", f"{(forward + backward) / total:.0%}"
        rates = (f"{gflops:.1f}", f"{gflops / sgemm:.0%}") if gflops else ("", "")
        rows.append((name, kind, *times, *rates))
    size = resolved.config.training.batch_size
    return (
        f"{table(rows, '<<>>>>>')}\n\n"
        f"A step on {size} samples takes {timing.step_ms:.3f} ms, the median of "
        f"{timing.steps}: {1000 * size / timing.step_ms:,.0f} samples a second.\n"
        f"That is {timing.gflops:.1f} GFLOP/s, {timing.gflops / sgemm:.0%} of the {sgemm:.0f} "
        "of a large SGEMM here."
    )
