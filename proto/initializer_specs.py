"""Short ways to write, in Python, what a parameter starts from."""

from __future__ import annotations

from oarlock.proto.mappings import fill
from oarlock.proto.model_config_pb2 import ParameterConfig


class Initializer:
    """What a parameter starts from, as fields of its entry in model.parameters."""

    def __init__(self, **fields: object) -> None:
        self._entry = ParameterConfig()
        fill(self._entry, fields, type(self).__name__)

    def entry(self, name: str) -> ParameterConfig:
        """What model.parameters says of a parameter that starts so."""
        entry = ParameterConfig(name=name)
        entry.MergeFrom(self._entry)
        return entry


class Constant(Initializer):
    """Starts every value of a parameter at `value`.

    Examples
    --------
    >>> from oarlock import nn
    >>> nn.Constant(0.5).entry("bias").initial_mean
    0.5
    """

    def __init__(self, value: float) -> None:
        super().__init__(initializer="constant", initial_mean=value)


class Normal(Initializer):
    """Draws a parameter's values from a normal distribution.

    Parameters
    ----------
    mean, std : float
        Its mean and its standard deviation.

    Examples
    --------
    >>> from oarlock import nn
    >>> nn.Normal(std=0.02).entry("table").initial_std
    0.02
    """

    def __init__(self, mean: float = 0, std: float = 1) -> None:
        super().__init__(initial_mean=mean, initial_std=std)


class Uniform(Initializer):
    """Draws a parameter's values evenly from a range.

    Parameters
    ----------
    low, high : float
        The ends of the range.

    Examples
    --------
    >>> from oarlock import nn
    >>> nn.Uniform(0, 1).entry("weights").initial_mean
    0.5
    """

    def __init__(self, low: float = -1, high: float = 1) -> None:
        super().__init__(
            initial_strategy=1, initial_mean=(low + high) / 2, initial_std=(high - low) / 2
        )
