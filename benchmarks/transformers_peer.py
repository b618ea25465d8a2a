"""What transformers and sentence-transformers make of raw inputs, and what Oarlock does."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from oarlock.data.table import Table
from oarlock.model.predictor import TablePredictor

os.environ["USE_HUB_KERNELS"] = "0"  # or transformers would download code, and run it

Inputs = Mapping[str, Sequence[str]]  # by column


def ours(model: str, inputs: Inputs) -> np.ndarray:
    """The embeddings or the probabilities. Of a tagger, those of each word's best tag."""
    predictor = TablePredictor.open(model)
    table = Table.from_columns(inputs)
    if predictor.resolved.config.data.split_punctuation:
        return np.concatenate(predictor.predict(table)["probability"])
    return np.concatenate(list(predictor.arrays(table)))


def theirs(model: str, inputs: Inputs, has_modules: bool = False) -> np.ndarray:
    """The same, from one input at a time, in float32."""
    import torch
    import transformers

    model = model.removeprefix("hf:")
    if has_modules:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(model, device="cpu").encode(list(inputs["text"]))
    config = transformers.AutoConfig.from_pretrained(model)
    name = config.architectures[0]
    kind = transformers.AutoModel if "MaskedLM" in name else getattr(transformers, name)
    network = kind.from_pretrained(model, dtype=torch.float32).eval()
    with torch.no_grad():
        run = _on_images if "image" in inputs else _on_texts
        return torch.cat(run(model, network, inputs)).numpy()


def _scores(logits: Any) -> Any:
    return logits.softmax(-1) if logits.shape[-1] > 1 else logits


def _on_images(model: str, network: Any, inputs: Inputs) -> list[Any]:
    import transformers

    settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(model)
    kind = settings.get("image_processor_type", "ViTImageProcessor")
    # The one that resizes with Pillow. With torchvision, pixels differ by a level here and there.
    processor = getattr(transformers, f"{kind}Pil").from_pretrained(model)
    images = (Image.open(path).convert("RGB") for path in inputs["image"])
    outputs = (network(**processor(image, return_tensors="pt")) for image in images)
    return [_scores(o.logits) if "logits" in o else o.last_hidden_state[:, 0] for o in outputs]


def _on_texts(model: str, network: Any, inputs: Inputs) -> list[Any]:
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    name = type(network).__name__
    is_tagger = "TokenClassification" in name
    most = min(tokenizer.model_max_length, network.config.max_position_embeddings)
    found = []
    for row in zip(*inputs.values(), strict=True):
        texts = [[text.split() if is_tagger else text.strip()] for text in row]
        fed = tokenizer(
            *texts,
            truncation=True,
            max_length=most,
            is_split_into_words=is_tagger,
            return_tensors="pt",
        )
        if not fed["input_ids"].numel():  # as its `generate` does
            fed = {"input_ids": torch.tensor([[network.config.bos_token_id]])}
        if network.can_generate():
            found.append(_scores(network(**fed, logits_to_keep=1).logits[:, -1]))
        elif is_tagger:
            owners = fed.word_ids()
            starts = [owners.index(word) for word in sorted(set(owners) - {None})]
            found.append(_scores(network(**fed).logits[0, starts]).amax(-1))
        else:
            output = network(**fed)
            has_head = "logits" in output
            found.append(_scores(output.logits) if has_head else output.last_hidden_state.mean(1))
    return found
