"""Times greedy generation beside transformers in float32, and compares the texts."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import page
from measuring import ratio, run
from speed import in_turn

MODELS = ("distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M")
PROMPTS = ("The history of the city begins with", "def fibonacci(n):\n")
TOKENS = 64


def ours(model: str) -> Callable[[str, int], str]:
    import oarlock

    predictor = oarlock.Predictor(model if os.path.exists(model) else f"hf:{model}")
    return lambda prompt, count: predictor.generate([prompt], max_length=count)[0]


def theirs(model: str) -> Callable[[str, int], str]:
    os.environ["USE_HUB_KERNELS"] = "0"  # or transformers would download code, and run it
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)

    def generate(prompt: str, count: int) -> str:
        fed = tokenizer(prompt, return_tensors="pt")
        ids = network.generate(**fed, max_new_tokens=count, do_sample=False)
        new = ids[0, fed["input_ids"].shape[1] :]
        if len(new) < count:
            raise SystemExit(f"{model} ends {prompt!r} early, so its rate cannot be told.")
        return tokenizer.decode(new, skip_special_tokens=True)

    return generate


def measure(generate: Callable[[str, int], str]) -> dict[str, Any]:
    generate(PROMPTS[0], 4)
    started = time.perf_counter()
    texts = [generate(prompt, TOKENS) for prompt in PROMPTS]
    return {"rate": TOKENS * len(PROMPTS) / (time.perf_counter() - started), "texts": texts}


def rows(rounds: int) -> Iterator[list[str]]:
    yield ["Model", "Oarlock, tokens a second", "transformers", "Times faster", "Same text"]
    for model in MODELS:
        sides = (
            lambda s=s, m=model: run("generation.py", "--alone", s, m) for s in ("ours", "theirs")
        )
        own, other = in_turn(rounds, *sides)
        rates = own["rate"], other["rate"]
        is_same = "yes" if own["texts"] == other["texts"] else "no"
        medians = (f"{statistics.median(each):.0f}" for each in rates)
        yield [model.partition("/")[2], *medians, f"{ratio(*rates)}", is_same]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--alone", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        side, model = options.alone
        print(json.dumps(measure((ours if side == "ours" else theirs)(model))))
        sys.exit()
    section = page.printed_table(rows(options.rounds))
    if options.write:
        page.write({"generation": section})
