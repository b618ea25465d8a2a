"""Makes the one tokenizer.json that a model file keeps, from whichever files a model has."""

from __future__ import annotations

import json
from typing import Any

from oarlock.data.encoders.subwords import tokenizers_library
from oarlock.errors import DataError
from oarlock.interop.huggingface.files import ModelFiles
from oarlock.interop.huggingface.settings import Settings

SETTINGS_NAME = "tokenizer_config.json"
_WHOLE = "tokenizer.json"
_TEMPLATE = "chat_template.jinja"
_TEMPLATE_TOKENS = ("bos_token", "eos_token", "unk_token", "pad_token")
_BERT_TOKENS = {
    "unk_token": "[UNK]",
    "sep_token": "[SEP]",
    "cls_token": "[CLS]",
    "pad_token": "[PAD]",
    "mask_token": "[MASK]",
}
_ROBERTA_TOKENS = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")
_LIKE_BERT = ("BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer")
# The fields of tokenizer_config.json that transformers lets overrule a BertNormalizer's.
_NORMALIZER_FIELDS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}


def tokenizer_json(files: ModelFiles, model_type: str, lowercase: bool = False) -> str:
    """The tokenizer as transformers would build it. With `lowercase`, texts are lowered first."""
    settings = Settings.read(files, SETTINGS_NAME, is_optional=True)
    library = tokenizers_library(f"{files.name}: its tokenizer")
    try:
        if files.find(_WHOLE):
            text = files.text(_WHOLE)
        elif files.find("vocab.txt"):
            text = _word_pieces(library, files, settings).to_str()
        elif files.find("vocab.json") and files.find("merges.txt"):
            text = _byte_pairs(library, files, model_type).to_str()
        else:
            raise DataError(
                f"{files.name}: it has no {_WHOLE}, vocab.txt or vocab.json. Load its tokenizer in "
                "transformers, call save_pretrained(FOLDER), and name that folder."
            )
        return _overruled(text, settings, lowercase)
    except DataError:
        raise
    except Exception:  # the library raises no kind of its own
        raise files.damaged("tokenizer") from None


def chat_template_json(files: ModelFiles) -> str:
    """The chat template with the special tokens that it may name; empty if the model has none."""
    settings = Settings.read(files, SETTINGS_NAME, is_optional=True)
    template = files.text(_TEMPLATE) if files.find(_TEMPLATE) else settings.get("chat_template")
    if isinstance(template, list):  # several, by name
        named = (each for each in template if isinstance(each, dict))
        template = next(
            (each.get("template") for each in named if each.get("name") == "default"), ""
        )
    if not template or not isinstance(template, str):
        return ""
    given = {key: settings.get(key) for key in _TEMPLATE_TOKENS if settings.get(key)}
    tokens = {
        key: own.get("content") if isinstance(own, dict) else own for key, own in given.items()
    }
    return json.dumps({"template": template, "tokens": tokens})


def _class_of(settings: Settings) -> str:
    return str(settings.get("tokenizer_class", "BertTokenizer")).removesuffix("Fast")


def _overruled(text: str, settings: Settings, lowercase: bool) -> str:
    """The text of a tokenizer.json, with what the other settings say in place of its own."""
    has_bert_fields = any(key in settings for key in _NORMALIZER_FIELDS)
    is_like_bert = has_bert_fields and _class_of(settings) in _LIKE_BERT
    if not (is_like_bert or lowercase or settings.flag("add_prefix_space")):
        return text
    whole = json.loads(text)
    normalizer = whole.get("normalizer") or {}
    splitter = whole.get("pre_tokenizer") or {}
    if is_like_bert and normalizer.get("type") == "BertNormalizer":
        given = (key for key in _NORMALIZER_FIELDS if key in settings)
        normalizer |= {_NORMALIZER_FIELDS[key]: settings.flag(key) for key in given}
    if splitter.get("type") == "ByteLevel" and settings.flag("add_prefix_space"):
        splitter["add_prefix_space"] = True
    if lowercase:
        steps = [{"type": "Lowercase"}, *filter(None, [normalizer])]
        whole["normalizer"] = {"type": "Sequence", "normalizers": steps}
    return json.dumps(whole, ensure_ascii=False)


def _word_pieces(library: Any, files: ModelFiles, settings: Settings) -> Any:
    if _class_of(settings) not in _LIKE_BERT:
        raise settings.unsupported("tokenizer_class")
    settings.require({"do_basic_tokenize": [True], "never_split": [[]]})
    special = {key: settings.get(key, usual) for key, usual in _BERT_TOKENS.items()}
    tokenizer = library.BertWordPieceTokenizer(
        str(files.require("vocab.txt")),
        **{key: own["content"] if isinstance(own, dict) else own for key, own in special.items()},
    )
    return _with_added_tokens(tokenizer, files)


def _byte_pairs(library: Any, files: ModelFiles, model_type: str) -> Any:
    paths = (str(files.require(name)) for name in ("vocab.json", "merges.txt"))
    tokenizer = library.ByteLevelBPETokenizer(*paths)
    if model_type == "roberta":
        tokenizer.add_special_tokens(list(_ROBERTA_TOKENS))
        ends = ((token, tokenizer.token_to_id(token)) for token in ("</s>", "<s>"))
        tokenizer.post_processor = library.processors.RobertaProcessing(*ends)
    elif tokenizer.token_to_id("<|endoftext|>") is not None:
        tokenizer.add_special_tokens(["<|endoftext|>"])
    return _with_added_tokens(tokenizer, files)


def _with_added_tokens(tokenizer: Any, files: ModelFiles) -> Any:
    if files.find("added_tokens.json"):
        ids = files.json("added_tokens.json")
        tokenizer.add_tokens(sorted(ids, key=ids.get))
    return tokenizer
