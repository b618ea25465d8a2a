"""The fields of one of a model's JSON files, checked as they are read."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from oarlock.errors import DataError
from oarlock.interop.huggingface.files import ModelFiles

Chosen = TypeVar("Chosen")

_LARGEST = 2**31
_LONGEST_SHOWN = 80
_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


class Settings:
    """A JSON object. A field that is absent or null has the default that the caller gives."""

    def __init__(self, place: str, fields: Any) -> None:
        if not isinstance(fields, dict):
            raise DataError(f"{place} is not a JSON object. Get a whole copy of the model.")
        self._place = place
        self._fields = {key: value for key, value in fields.items() if value is not None}

    @classmethod
    def read(cls, files: ModelFiles, file: str, is_optional: bool = False) -> Settings:
        is_absent = is_optional and files.find(file) is None
        return cls(f"{files.name}: its {file}", {} if is_absent else files.json(file))

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def get(self, key: str, default: Any = None) -> Any:
        return self._fields.get(key, default)

    def within(self, key: str) -> Settings:
        """The object in a field."""
        return Settings(f"{self._place}, in {key},", self.get(key, {}))

    def unsupported(self, key: str) -> DataError:
        shown = json.dumps(self.get(key))[:_LONGEST_SHOWN]
        return DataError(
            f"{self._place} has {key}: {shown}, which Oarlock does not implement. The results "
            "would be wrong without it, so choose another model."
        )

    def _malformed(self, key: str, wanted: str) -> DataError:
        found = json.dumps(self.get(key))[:_LONGEST_SHOWN]
        return DataError(f"{self._place} needs {wanted} for {key}, and has {found}. Correct it.")

    def require(self, allowed: Mapping[str, Sequence[object]]) -> None:
        """Refuses each field that is there with another value than those that are allowed."""
        for key, values in allowed.items():
            if key in self and self.get(key) not in values:
                raise self.unsupported(key)

    def whole(self, key: str, default: int | None = None, least: int = 1) -> int:
        value = self.get(key, default)
        if type(value) is not int or not least <= value < _LARGEST:
            raise self._malformed(key, f"a whole number of {least} or more")
        return value

    def number(self, key: str, default: float) -> float:
        value = self.get(key, default)
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise self._malformed(key, "a number of 0 or more")
        return float(value)

    def numbers(self, key: str, default: Sequence[float]) -> list[float]:
        """A list of numbers. A single one is a list of one."""
        value = self.get(key, list(default))
        values = value if isinstance(value, list) else [value]
        if not values or not all(type(each) in (int, float) for each in values):
            raise self._malformed(key, "a list of numbers")
        return values

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self.get(key, default))

    def choice(self, key: str, default: str | int, known: Mapping[Any, Chosen]) -> Chosen:
        value = self.get(key, default)
        if not isinstance(value, str | int) or value not in known:
            raise self.unsupported(key)
        return known[value]

    def activation(self, key: str, default: str) -> str:
        return self.choice(key, default, _ACTIVATIONS)
