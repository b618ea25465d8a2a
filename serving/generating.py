"""POST /generate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.data.cells import CellError
from oarlock.errors import Error
from oarlock.model.generation.generator import Generator
from oarlock.model.generation.texts import Prompt
from oarlock.model.predictor import TablePredictor
from oarlock.serving.cells import CellReader, cell_refusal, typed_parser
from oarlock.serving.endpoint import Endpoint, Job, Schema, whole_number
from oarlock.serving.limits import Limits
from oarlock.serving.predicting import has_independent_rows
from oarlock.serving.refusal import Refusal, too_large

_BATCH_PATHS = 32
_SAMPLING = ("temperature", "top_k", "top_p", "seed")
_MESSAGE = {
    "type": "object",
    "properties": {"role": {"type": "string"}, "content": {"type": "string"}},
    "required": ["role", "content"],
    "additionalProperties": False,
}


class _Asked(NamedTuple):
    prompts: list[Prompt]
    options: dict[str, Any]  # the keywords of TablePredictor.generate


def _fields(limits: Limits) -> dict[str, Schema]:
    text = {"type": "string", "maxLength": limits.cell}
    prompt = {"anyOf": [text, {"type": "array", "items": _MESSAGE}]}
    return {
        "prompts": {"type": "array", "items": prompt, "maxItems": limits.paths},
        "max_length": {"type": "integer", "minimum": 1, "maximum": limits.length},
        "beam_size": {"type": "integer", "minimum": 1, "maximum": limits.paths},
        "temperature": {"type": "number", "minimum": 0},
        "top_k": {"type": "integer", "minimum": 1},
        "top_p": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
        "seed": {"type": "integer", "minimum": 0},
        "chat": {"type": "boolean"},
    }


class Generate(Endpoint):
    """The continuation of each prompt, with the options of `oarlock generate`."""

    path = "/generate"
    summary = "Continue each prompt"
    answer_key = "texts"
    required = ("prompts",)

    def __init__(self, predictor: TablePredictor, limits: Limits) -> None:
        self.predictor = predictor
        self._limits = limits
        self._generator = Generator(predictor.resolved.config, predictor.resolved.graph)
        self._shares_batches = has_independent_rows(predictor)
        self._parser = typed_parser()
        self.fields = _fields(limits)
        self.example = {"prompts": ["The"], "max_length": min(limits.length, 32)}

    def warm_up_bodies(self) -> list[Mapping[str, Any]]:
        return [{"prompts": ["a"], "max_length": min(self._limits.length, 2), "beam_size": 1}]

    def read(self, body: Mapping[str, Any]) -> Job:
        prompts = body.get("prompts")
        if not isinstance(prompts, list):
            raise Refusal('the body needs "prompts": a list of texts.')
        is_chat = body.get("chat", False)
        if not isinstance(is_chat, bool):
            raise Refusal('"chat" must be true or false.')
        options = self._search_options(body)
        try:
            search = self._generator.search(**options)
        except Error as error:
            raise Refusal(str(error)) from None
        paths = len(prompts) * search.beam_size
        if paths > (most := self._limits.paths):
            problem = f"the prompts times the beam size are {paths:,}, and the most is {most:,}"
            raise too_large(problem, "--max-paths")
        for number, prompt in enumerate(prompts, 1):
            self._check(number, prompt, is_chat)
        options["chat"] = is_chat
        # A sample follows from its prompt's place in the batch.
        is_shared = self._shares_batches and not search.is_sampled
        key = tuple(options.items()) if is_shared else None
        return Job(self, _Asked(prompts, options), len(prompts), key, paths / _BATCH_PATHS)

    def _search_options(self, body: Mapping[str, Any]) -> dict[str, Any]:
        most = self._limits.length
        length = whole_number(body, "max_length", min(self._generator.settings.max_length, most))
        if length > most:
            raise too_large(f'"max_length" is {length:,}, and the most is {most:,}', "--max-length")
        options = {key: body.get(key) for key in ("beam_size", *_SAMPLING)}
        for key, value in options.items():
            if value is not None and type(value) not in (int, float):
                raise Refusal(f'"{key}" must be a number.')
        return options | {"max_length": length}

    def _check(self, number: int, prompt: Any, is_chat: bool) -> None:
        try:
            if isinstance(prompt, str):
                text = prompt
            elif is_chat and _is_chat(prompt):
                text = " ".join(f"{each['role']} {each['content']}" for each in prompt)
            else:
                raise CellError('it is no text; nor, with "chat", a list of {role, content}.')
            CellReader(self._parser, self._limits).text(text)
        except CellError as error:
            raise cell_refusal(error, "prompts", number, None) from None

    def answer(self, jobs: Sequence[Job]) -> list[Any]:
        prompts = [prompt for job in jobs for prompt in job.content.prompts]
        return self.predictor.generate(prompts, **jobs[0].content.options)


def _is_chat(prompt: Any) -> bool:
    def is_message(item: Any) -> bool:
        has_keys = isinstance(item, dict) and item.keys() == {"role", "content"}
        return has_keys and all(isinstance(value, str) for value in item.values())

    return isinstance(prompt, list) and bool(prompt) and all(map(is_message, prompt))
