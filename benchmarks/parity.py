"""Holds a real model of each family to transformers, from raw text or from image files.

It downloads about 4 GB, and exits with 1 if an output differs by more than 1e-4.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import page
from PIL import Image
from transformers_peer import Inputs, ours, theirs

TOLERANCE = 1e-4
TEXTS = [
    "I was charged twice for the same order.",
    "Crème brûlée à São Paulo, für Zoë: 東京 Москва 🙂",
    "",
    "The rain in Spain stays mainly in the plain, or so they say. " * 700,
]
SENTENCES = ["Angela Merkel met Zoë Saldaña at Volkswagen in São Paulo .", "Thanks"]
# Each model's model_type, its head, and what it reads.
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": ("bert", "Sentence embedding", "texts"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "bert",
        "Sentence embedding",
        "texts",
    ),
    "cross-encoder/ms-marco-MiniLM-L6-v2": ("bert", "Score of a pair", "pairs"),
    "dslim/bert-base-NER": ("bert", "Tags", "sentences"),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": (
        "distilbert",
        "Classes",
        "texts",
    ),
    "FacebookAI/roberta-base": ("roberta", "Mean of the tokens", "texts"),
    "FacebookAI/xlm-roberta-base": ("xlm-roberta", "Mean of the tokens", "texts"),
    "distilbert/distilgpt2": ("gpt2", "Next token", "texts"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("llama", "Next token", "texts"),
    "google/vit-base-patch16-224": ("vit", "Classes", "images"),
    "facebook/dinov2-small": ("dinov2", "Class token", "images"),
}


def images(folder: Path) -> list[str]:
    """Smooth made-up pictures: a large JPEG, a tall PNG with odd sides, and a small grey one."""
    rng = np.random.default_rng(0)
    kinds = {"a.jpg": ((1600, 1200), "RGB"), "b.png": ((333, 501), "RGB"), "c.png": ((90, 61), "L")}
    for name, (size, mode) in kinds.items():
        coarse = Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8))
        coarse.resize(size, Image.Resampling.BICUBIC).convert(mode).save(folder / name)
    return [str(folder / name) for name in kinds]


def rows(names: list[str], folder: Path, differences: list[float]) -> Iterator[list[str]]:
    inputs: dict[str, Inputs] = {
        "texts": {"text": TEXTS},
        "pairs": {"text": TEXTS, "text_pair": TEXTS[1:] + TEXTS[:1]},
        "sentences": {"1": SENTENCES},
        "images": {"image": images(folder)},
    }
    yield ["Model", "`model_type`", "Output", "Largest difference"]
    for name in names:
        model_type, head, kind = MODELS[name]
        wanted = theirs(name, inputs[kind], has_modules=head == "Sentence embedding")
        differences.append(float(abs(ours(f"hf:{name}", inputs[kind]) - wanted).max()))
        yield [f"`{name}`", f"`{model_type}`", head, f"{differences[-1]:.1e}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="parts of their names; default: all")
    parser.add_argument("--write", action="store_true", help="update docs/hugging-face.md")
    options = parser.parse_args()
    chosen = [name for name in MODELS if any(part in name for part in options.models or [""])]
    if not chosen or (options.write and options.models):
        parser.error("name some of its models, or with --write none")
    found: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        table = page.printed_table(rows(chosen, Path(scratch), found))
    if not all(difference <= TOLERANCE for difference in found):
        sys.exit(f"An output differs by more than {TOLERANCE}.")
    if options.write:
        page.write({"parity": table}, page.DOCS / "hugging-face.md")
