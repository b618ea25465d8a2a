"""Times MiniLM beside transformers on PyTorch: embedding, fine-tuning, and one sentence.

Both start from raw texts. PyTorch's batches are sorted by length, so that it pads little.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import page
from measuring import HERE, ratio, run
from speed import in_turn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32
CLASSES = 5
COUNTS = {"embed": 1024, "tune": 384}  # of texts


def texts(count: int) -> list[str]:
    """Stretches of the bundled book, of 4 to 40 words."""
    words = (HERE.parent / "configs/opticks/opticks.txt").read_text("utf-8").split()
    rng = random.Random(0)
    starts = [rng.randrange(len(words) - 40) for _ in range(count)]
    return [" ".join(words[start : start + rng.randint(4, 40)]) for start in starts]


def ours(task: str) -> Callable[[list[str]], object]:
    import numpy as np

    import oarlock
    from oarlock.data.table import Table
    from oarlock.model.predictor import TablePredictor
    from oarlock.model.preprocessing import open_pipeline
    from oarlock.scaffold import propose
    from oarlock.scaffold.options import InitOptions

    def table(rows: list[str]) -> Table:
        labels = [f"class {n % CLASSES}" for n in range(len(rows))]
        return Table.from_columns({"text": rows, "label": labels})

    if task == "embed":
        predictor = TablePredictor.open(f"hf:{MODEL}")
        return lambda rows: list(predictor.arrays(table(rows)))

    from oarlock.model.opening import open_any

    example = table(texts(COUNTS[task]))
    config = propose(example, InitOptions(pretrained=f"hf:{MODEL}", fine_tune=True)).config
    resolved = open_any(config, train_table=example).resolved
    trainer = oarlock.Trainer(resolved.config)
    pipeline = open_pipeline(resolved.as_config)

    def tune(rows: list[str]) -> None:
        for start in range(0, len(rows), BATCH):
            batch = table(rows[start : start + BATCH]).head
            trainer.step(pipeline.encode(batch, np.ones(len(batch), bool)))

    return tune


def theirs(task: str) -> Callable[[list[str]], object]:
    os.environ["USE_HUB_KERNELS"] = "0"  # or transformers would download code, and run it
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    body = transformers.AutoModel.from_pretrained(MODEL).train(task == "tune")
    body.embeddings.word_embeddings.requires_grad_(False)  # as in the config that `init` writes
    head = torch.nn.Linear(body.config.hidden_size, CLASSES)
    learning = [each for each in (*body.parameters(), *head.parameters()) if each.requires_grad]
    optimizer = torch.optim.AdamW(learning, 1e-4, fused=True)

    def means(rows: list[str]) -> Iterator[torch.Tensor]:
        encoded = tokenizer(rows)["input_ids"]
        encoded.sort(key=len)
        for start in range(0, len(rows), BATCH):
            fed = tokenizer.pad({"input_ids": encoded[start : start + BATCH]}, return_tensors="pt")
            mask = fed["attention_mask"][..., None]
            yield (body(**fed).last_hidden_state * mask).sum(1) / mask.sum(1)

    def embed(rows: list[str]) -> object:
        with torch.inference_mode():
            return [torch.nn.functional.normalize(each) for each in means(rows)]

    def tune(rows: list[str]) -> None:
        for each in means(rows):
            torch.nn.functional.cross_entropy(
                head(each), torch.arange(len(each)) % CLASSES
            ).backward()
            optimizer.step()
            optimizer.zero_grad()

    return embed if task == "embed" else tune


def measure(side: str, task: str) -> dict[str, float]:
    work = (ours if side == "ours" else theirs)(task)
    rows = texts(COUNTS[task])
    work(rows[: 3 * BATCH])
    started = time.perf_counter()
    work(rows)
    return {"rate": len(rows) / (time.perf_counter() - started)}


def one_sentence() -> float:
    command = [sys.executable, "-m", "oarlock", "predict", f"hf:{MODEL}"]
    started = time.perf_counter()
    subprocess.run(command, input=b"Where is my card?\n", check=True, capture_output=True)
    return time.perf_counter() - started


def rows(rounds: int) -> Iterator[list[str]]:
    yield ["Task", "Oarlock, texts a second", "transformers", "Times faster"]
    for task, title in (("embed", "Embedding"), ("tune", "Fine-tuning")):
        sides = (lambda s=s, t=task: run("minilm.py", "--alone", s, t) for s in ("ours", "theirs"))
        rates = [each["rate"] for each in in_turn(rounds, *sides)]
        yield [title, *(f"{statistics.median(each):.0f}" for each in rates), f"{ratio(*rates)}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--alone", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        print(json.dumps(measure(*options.alone)))
        sys.exit()
    section = page.printed_table(rows(options.rounds))
    seconds = statistics.median(one_sentence() for _ in range(options.rounds))
    print(line := f"`oarlock predict` answers one sentence in {seconds:.1f} s, start-up included.")
    if options.write:
        page.write({"minilm": f"{section}\n{line}\n"})
