"""Conformal prediction intervals, from the errors that a model made on its validation rows.

Each error is divided by the usual size of those near it: near in the prediction or, in a forecast,
in the lead. So an interval is wide where the model is unsure.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from oarlock.data.cells import Floats
from oarlock.errors import Error
from oarlock.kernels.types import Array
from oarlock.kernels.weights import Quantized
from oarlock.model.resolved import ResolvedConfig
from oarlock.proto.trainer_config_pb2 import ErrorFit
from oarlock.runtime.fixed_weights import stored_weight

_MOST_KNOTS = 10
_MOST_KEPT = 401  # errors; of more, evenly spaced ones stand for all
_FEWEST_FOR_TWO_TAILS = 100
_LEAST_SIZE = 0.01  # of the mean error


def checksum_of(weights: Mapping[str, Array]) -> int:
    """Tells the weights that a calibration is of from any that came of them later."""
    checksum = 0
    for name in sorted(weights):
        weight = stored_weight(weights, name)
        exact = weight.values if isinstance(weight, Quantized) else weight
        checksum = zlib.crc32(np.ascontiguousarray(exact, np.float32).data, checksum)
    return checksum


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


def fit_errors(places: Floats, errors: Floats, fewest: int) -> ErrorFit:
    """The fit of some errors, each at its place. A knot is the mean of `fewest` or more."""
    count = min(max(len(errors) // fewest, 1), _MOST_KNOTS)
    edges = np.unique(np.quantile(places, np.arange(1, count) / count, method="lower"))
    owners = np.searchsorted(edges, places)
    stretches = [owners == each for each in np.unique(owners)]
    knots = [float(np.median(places[each])) for each in stretches]
    least = _LEAST_SIZE * abs(errors).mean() or 1
    sizes = _rounded(np.array([max(abs(errors[each]).mean(), least) for each in stretches]))
    scaled = errors / np.interp(places, knots, sizes)
    kept = np.quantile(scaled, np.linspace(0, 1, min(len(scaled), _MOST_KEPT)))
    return ErrorFit(knots=knots, sizes=sizes, errors=_rounded(kept), count=len(errors))


def _conformal_quantile(ordered: Floats, count: int, level: float) -> float:
    """The error that a new one stays below with the chance `level`."""
    rank = min(math.ceil(round((count + 1) * level, 6)), count)
    return float(np.quantile(ordered, (rank - 1) / max(count - 1, 1)))


def margins(fit: ErrorFit, places: Floats, level: float) -> tuple[Floats, Floats]:
    """How far below and above its prediction the interval at each place ends."""
    errors = np.array(fit.errors)
    if fit.count < _FEWEST_FOR_TWO_TAILS:
        below = above = _conformal_quantile(abs(errors), fit.count, level)
    else:
        tail = (1 + level) / 2
        below, above = (_conformal_quantile(side * errors, fit.count, tail) for side in (-1, 1))
    sizes = np.interp(places, fit.knots, fit.sizes)
    return max(below, 0) * sizes, max(above, 0) * sizes


def error_fits(
    resolved: ResolvedConfig, weights: Mapping[str, Array], level: float
) -> dict[str, Sequence[ErrorFit]]:
    """The fits of each prediction that has any, or the reason that there can be no interval."""
    if not 0 < level < 1:
        raise Error(f"--interval is {level:g}. Give a share above 0 and below 1, such as 0.9.")
    calibration = resolved.config.calibration
    fits: dict[str, Sequence[ErrorFit]] = {
        each.layer: each.errors for each in calibration.heads if each.errors
    }
    if not fits:
        raise Error(
            "--interval is for a model that predicts a number, from a run that had validation "
            "data and has finished. If this is such a run, `oarlock train RUN --resume` adds the "
            "intervals."
        )
    if calibration.weights_checksum != checksum_of(weights):
        raise Error("this model's weights have changed since its errors were measured. Train it.")
    count = min(fit.count for own in fits.values() for fit in own)
    if level > (most := count / (count + 1)):
        raise Error(
            f"the model was validated on {count} values, which allow an --interval of at most "
            f"{math.floor(1000 * most) / 1000:g}. Lower it, or train with a larger data.validation."
        )
    return fits
