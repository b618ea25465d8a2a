"""A language model's prompts and continuations, as text."""

from __future__ import annotations

import enum
import logging
from collections import abc
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from oarlock.data.encoders.subwords import whole_tokenizer
from oarlock.data.running_text import text_ids
from oarlock.errors import DataError, Error, listed
from oarlock.model.generation.chat import chat_prompt
from oarlock.model.generation.generator import Generator
from oarlock.model.generation.search import Search
from oarlock.proto import DataConfig
from oarlock.proto.config import TOKENIZER, asset_text
from oarlock.runtime.engine import Engine

Prompt: TypeAlias = str | Sequence[Mapping[str, str]]  # a text, or the messages of a chat
_PART_OF_A_CHARACTER = "\ufffd"
_TOKENS_BEFORE = 8  # that bear on how the next one is spelled
_MOST_PATHS = 32  # in one batch
_log = logging.getLogger(__name__)


class Ending(enum.Enum):
    """What stopped a continuation."""

    END_TOKEN = enum.auto()
    MAX_LENGTH = enum.auto()
    CONTEXT_LENGTH = enum.auto()


class TextGenerator:
    """Continues texts with a model of characters or of subwords."""

    def __init__(self, generator: Generator, data: DataConfig) -> None:
        self._generator = generator
        self._data = data
        self._tokenizer = whole_tokenizer(data) if asset_text(data, TOKENIZER) else None
        if not (self._tokenizer or data.text.vocabulary):
            raise Error("this model generates ids, and has no text for them. Use network.generate.")

    def ids_of(self, prompt: Prompt, is_chat: bool) -> list[int]:
        if is_chat:
            messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            prompt = chat_prompt(self._data, messages)
        if not isinstance(prompt, str):
            raise DataError(f"a prompt is a text, and not a {type(prompt).__name__}.")
        text = prompt.encode(errors="replace").decode()
        if self._tokenizer:  # a template writes its own marks
            return list(self._tokenizer.encode(text, add_special_tokens=not is_chat).ids)
        known = self._data.text.vocabulary
        if unknown := sorted(set(text) - set(known)):
            _log.warning("the model has never seen %s, of the prompt.", listed(map(repr, unknown)))
        return list(text_ids(text or ("\n" if "\n" in known else known[0]), self._data).tolist())

    def text_of(self, prompt: Sequence[int], ids: Sequence[int]) -> str:
        """The whole characters that these ids add to a prompt."""
        ends = self._generator.settings.eos_ids
        ids = [each for each in ids if each not in ends]
        if not self._tokenizer:
            return "".join(self._data.text.vocabulary[each - 1] for each in ids)
        before = list(prompt[-_TOKENS_BEFORE:])
        start = len(self._tokenizer.decode(before))
        return str(self._tokenizer.decode([*before, *ids]))[start:].rstrip(_PART_OF_A_CHARACTER)

    def continuations(
        self, engine: Engine, prompts: Sequence[Prompt], search: Search, is_chat: bool
    ) -> list[str]:
        encoded = [self.ids_of(each, is_chat) for each in prompts]
        if encoded:
            self._generator.limits(encoded, search)  # to refuse before any work
        size = max(1, _MOST_PATHS // search.beam_size)
        texts = []
        for start in range(0, len(encoded), size):
            batch = encoded[start : start + size]
            found = self._generator.results(engine, batch, search, first=start)
            for prompt, results in zip(batch, found, strict=True):
                texts.append(self.text_of(prompt, results[0].ids.tolist()) if results else "")
        return texts

    def stream(
        self, engine: Engine, prompt: Prompt, search: Search, is_chat: bool
    ) -> abc.Generator[str, None, Ending]:
        """One continuation, in pieces as they come. A beam search knows none before its end."""
        encoded = self.ids_of(prompt, is_chat)
        if search.beam_size > 1:
            (results,) = self._generator.results(engine, [encoded], search)
            coming = iter(results[0].ids.tolist())
        else:
            coming = (int(new[0]) for new, _ in self._generator.steps(engine, [encoded], search))
        ids: list[int] = []
        shown = 0
        for new in coming:
            ids.append(new)
            if piece := self.text_of(encoded, ids)[shown:]:
                shown += len(piece)
                yield piece
        if ids[-1] in search.eos_ids:
            return Ending.END_TOKEN
        return Ending.MAX_LENGTH if len(ids) == search.max_length else Ending.CONTEXT_LENGTH
