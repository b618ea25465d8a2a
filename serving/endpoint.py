"""The contract of an endpoint: it checks a body quickly, and later answers several at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from oarlock.errors import listed
from oarlock.model.predictor import TablePredictor
from oarlock.serving.columns import InputColumn
from oarlock.serving.json_text import parse_object
from oarlock.serving.refusal import Refusal

Schema = dict[str, Any]  # a JSON Schema
_LONGEST_KEY = 60  # characters, in a message


class Job(NamedTuple):
    """A request that has passed its checks."""

    endpoint: Endpoint
    content: Any  # what its endpoint needs to answer it
    samples: int  # its rows or prompts
    # An endpoint's jobs with equal keys may share a batch. One with None runs alone.
    batch_key: Hashable | None
    load: float = 1  # the share of a batch that it fills


class Endpoint(ABC):
    """One of the things that a model can be asked, by POST."""

    path: ClassVar[str]
    summary: ClassVar[str]
    answer_key: ClassVar[str]  # of the list in a response
    required: ClassVar[Sequence[str]] = ()  # keys of a body

    predictor: TablePredictor
    fields: Mapping[str, Schema]  # all the keys that a body may have
    columns: Sequence[InputColumn] = ()
    example: Mapping[str, Any]  # of a body

    def job(self, body: bytes) -> Job:
        """Checks a body, without the model. Raises Refusal."""
        given = parse_object(body)
        for key in given:
            if key not in self.fields:
                known = listed(f'"{each}"' for each in self.fields)
                raise Refusal(f"{self.path} takes {known}, and not {key[:_LONGEST_KEY]!r}.")
        return self.read(given)

    @abstractmethod
    def read(self, body: Mapping[str, Any]) -> Job:
        """The job of a body that has no unknown key."""

    @abstractmethod
    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        """The items of the jobs' answers, in one list. Of several jobs, each has `samples`."""

    def warm_up_bodies(self) -> list[Mapping[str, Any]]:
        """The bodies that make the model load all that it needs, with the example first."""
        return [self.example]


def whole_number(body: Mapping[str, Any], key: str, default: int) -> int:
    """An optional count in a body."""
    value = body.get(key)
    if value is None:
        return default
    if type(value) is not int or value < 1:
        raise Refusal(f'"{key}" must be a whole number, 1 or more.')
    return value
