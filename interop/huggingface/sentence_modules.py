"""The modules of sentence-transformers, which make one vector of a Transformer's steps."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from oarlock.errors import DataError
from oarlock.interop.huggingface.files import CONFIG_NAME, ModelFiles
from oarlock.interop.huggingface.net_builder import Net, StoredWeights
from oarlock.interop.huggingface.settings import Settings

_MODULES_NAME = "modules.json"
_KINDS = ("Pooling", "Dense", "Normalize")
# In the order in which several go side by side: each mode, its older flag, and our layer.
POOLINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "cls": ("cls_token", {"kind": "seqlastins", "select_first": True}),
    "max": ("max_tokens", {"kind": "max"}),
    "mean": ("mean_tokens", {"kind": "average"}),
    "mean_sqrt_len_tokens": (
        "mean_sqrt_len_tokens",
        {"kind": "average", "average_strategy": "squarerootn"},
    ),
    "lasttoken": ("lasttoken", {"kind": "seqlastins"}),
}
_ACTIVATIONS = {
    "torch.nn.modules.activation.Tanh": "tanh",
    "torch.nn.modules.activation.ReLU": "relu",
    "torch.nn.modules.activation.GELU": "gelu",
    "torch.nn.modules.linear.Identity": "linear",
}


def add_pooling(net: Net, mode: str, name: str, steps: str) -> str:
    return net.add(name=name, inputs=[steps], **POOLINGS[mode][1])


class _Subfolder(ModelFiles):
    """The files of one module."""

    def __init__(self, files: ModelFiles, folder: str) -> None:
        self._files = files
        self._start = f"{folder}/"
        self.name = f"{files.name}/{folder}"

    def _locate(self, file: str) -> Path | None:
        return self._files.find(self._start + file)


class SentenceModules:
    """What a model's modules.json lists after the Transformer. Most models have no such file."""

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._modules: list[tuple[str, ModelFiles]] = []  # each one's class, and its files
        self.max_length = 0  # in place of the tokenizer's
        self.is_lowercase = False
        if files.find(_MODULES_NAME) is None:
            return
        listed = files.json(_MODULES_NAME)
        if not isinstance(listed, list):
            raise files.damaged(_MODULES_NAME)
        for fields in listed[1:]:
            module = Settings(f"{files.name}: its {_MODULES_NAME}", fields)
            path, _, kind = str(module.get("type")).rpartition(".")
            if not path.startswith("sentence_transformers.") or kind not in _KINDS:
                raise module.unsupported("type")
            self._modules.append((kind, _Subfolder(files, str(module.get("path")))))
        own = Settings.read(files, "sentence_bert_config.json", is_optional=True)
        self.max_length = own.whole("max_seq_length", 0, least=0)
        self.is_lowercase = own.flag("do_lower_case")

    def __bool__(self) -> bool:
        return bool(self._modules)

    def require_no_prompt(self) -> None:
        """Refuses a model that puts some words before every text."""
        settings = Settings.read(self._files, "config_sentence_transformers.json", is_optional=True)
        if settings.within("prompts").get(str(settings.get("default_prompt_name"))):
            raise settings.unsupported("default_prompt_name")

    def add_layers(self, net: Net, steps: str) -> str:
        """Adds the modules' layers, and returns the name of the last."""
        if self._modules[0][0] != "Pooling":
            raise DataError(f"{self._files.name}: its {_MODULES_NAME} has no Pooling.")
        last = steps
        for number, (kind, files) in enumerate(self._modules, 1):
            name = f"body.{kind.lower()}{number}"
            if kind == "Pooling":
                last = _add_poolings(net, Settings.read(files, CONFIG_NAME), name, last)
            elif kind == "Dense":
                last = _add_dense(net, files, name)
            else:
                last = net.add("l2_normalize", name)
        return last


def _add_poolings(net: Net, settings: Settings, name: str, steps: str) -> str:
    settings.require({"pooling_mode_weightedmean_tokens": [False]})
    named = settings.get("pooling_mode", [])
    modes = named if isinstance(named, list) else [named]
    modes = modes or [
        mode
        for mode, (flag, _) in POOLINGS.items()
        if settings.flag(f"pooling_mode_{flag}", default=mode == "mean")
    ]
    if not modes or not all(isinstance(mode, str) and mode in POOLINGS for mode in modes):
        raise settings.unsupported("pooling_mode")
    if len(modes) == 1:
        return add_pooling(net, modes[0], name, steps)
    parts = [add_pooling(net, mode, f"{name}.{mode}", steps) for mode in modes]
    return net.add("concat", name, inputs=parts)


def _add_dense(net: Net, files: ModelFiles, name: str) -> str:
    settings = Settings.read(files, CONFIG_NAME)
    usual = next(iter(_ACTIVATIONS))
    return net.add(
        "fc",
        name,
        StoredWeights(files).linear("linear"),
        size=settings.whole("out_features"),
        active_type=settings.choice("activation_function", usual, _ACTIVATIONS),
    )
