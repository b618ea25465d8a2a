"""Times a training step of an attention decoder beside the same loop in PyTorch.

A bidirectional LSTM reads the source. At each step an LSTM cell reads the symbol before and what it
last attended to, and then attends to the source again. Both project the source and score the
symbols outside the loop, and train with Adam on a new batch of mixed lengths in each step.
"""

import argparse
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import page
from measuring import median_ms, ms_text, ratio, run
from speed import in_turn

SHAPES = {  # the batch, the decoder's state, the symbols, the shortest and the longest sequence
    "words": (32, 128, 60, 4, 16),
    "sentences": (64, 256, 2000, 10, 30),
}
BATCHES = 8
SECONDS = 3


def batches(shape: str) -> list[list[np.ndarray]]:
    """The source's ids and lengths, and the target's."""
    size, _, symbols, shortest, longest = SHAPES[shape]
    rng = np.random.default_rng(0)
    lengths = rng.integers(shortest, longest + 1, (BATCHES, 2, size))
    return [
        [each for n in pair for each in (rng.integers(symbols, size=n.sum()), n)]
        for pair in lengths
    ]


def ours(shape: str) -> Callable[[], object]:
    import oarlock
    from oarlock import nn

    _, size, symbols, *_ = SHAPES[shape]
    half = size // 2
    source, previous = (
        nn.embedding(nn.data(n, size=symbols), size=half) for n in ("x", "previous")
    )
    encoded = nn.lstm(source, size=half, bidirectional=True)
    step = nn.each_step(nn.fc(previous, size=4 * size))
    h_before, c_before, seen_before = (nn.memory(size=n) for n in (size, size, half))
    gates = nn.addto(step, nn.fc(h_before, seen_before, size=4 * size, bias=False))
    h = h_before.remembers(nn.lstm_step(gates, c_before))
    c_before.remembers(h["state"])
    seen = seen_before.remembers(nn.attention_pool(h, encoded, size=half))
    out = nn.fc(nn.recurrent_group(nn.concat(h, seen)), size=symbols, active_type="softmax")
    trainer = oarlock.Trainer(nn.build(nn.cross_entropy(out, nn.data("y"))))
    feeds = itertools.cycle(
        {
            "x": oarlock.Ragged(x, x_lengths),
            "previous": oarlock.Ragged(np.roll(y, 1), y_lengths),
            "y": oarlock.Ragged(y, y_lengths),
        }
        for x, x_lengths, y, y_lengths in batches(shape)
    )
    return lambda: [trainer.step(next(feeds)) for _ in range(BATCHES)]


def theirs(shape: str) -> Callable[[], object]:
    import torch
    from torch import nn
    from torch.nn.utils import rnn

    count, size, symbols, *_ = SHAPES[shape]
    half = size // 2
    parts = nn.ModuleList(
        [
            *(nn.Embedding(symbols, half) for _ in range(2)),
            nn.LSTM(half, half, bidirectional=True),
            nn.LSTMCell(2 * half, size),
            nn.Linear(size, half),
            nn.Linear(size, 2 * half),
            nn.Linear(size + half, symbols),
        ]
    )
    sources, targets, encoder, cell, query, keys_and_values, out = parts
    optimizer = torch.optim.Adam(parts.parameters(), fused=True)

    def padded(ids: np.ndarray, lengths: np.ndarray) -> tuple[Any, Any]:
        steps = rnn.pad_sequence(torch.as_tensor(ids).split(lengths.tolist()))
        return steps, torch.arange(len(steps))[:, None] < torch.as_tensor(lengths)

    def step(x: Any, is_source: Any, y: Any, is_target: Any) -> None:
        keys, values = keys_and_values(encoder(sources(x))[0]).transpose(0, 1).chunk(2, -1)
        mask = torch.where(is_source.T, 0.0, -torch.inf)[..., None]
        h = c = torch.zeros(count, size)
        seen = torch.zeros(count, half)
        steps = []
        for previous in targets(y.roll(1, 0)):
            h, c = cell(torch.cat([previous, seen], 1), (h, c))
            scores = torch.baddbmm(mask, keys, query(h)[..., None], alpha=half**-0.5)
            seen = torch.bmm(scores.softmax(1).transpose(1, 2), values)[:, 0]
            steps.append(torch.cat([h, seen], 1))
        nn.functional.cross_entropy(out(torch.stack(steps)[is_target]), y[is_target]).backward()
        optimizer.step()
        optimizer.zero_grad()

    fed = [(*padded(*each[:2]), *padded(*each[2:])) for each in batches(shape)]
    return lambda: [step(*each) for each in fed]


def rows(rounds: int) -> Iterator[list[str]]:
    yield ["Shape", "Batch", "State", "Lengths", "Oarlock, ms", "PyTorch, ms", "Times faster"]
    for shape, (count, size, _, shortest, longest) in SHAPES.items():
        sides = (
            lambda s=s, n=shape: run("decoder.py", "--alone", s, n) for s in ("ours", "theirs")
        )
        own, other = (each["ms"] for each in in_turn(rounds, *sides))
        about = shape, str(count), str(size), f"{shortest} to {longest}"
        yield [*about, ms_text(own), ms_text(other), f"{ratio(other, own)}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--alone", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.alone:
        side, shape = options.alone
        work = (ours if side == "ours" else theirs)(shape)
        print(json.dumps({"ms": median_ms(work, SECONDS) / BATCHES}))
        sys.exit()
    section = page.printed_table(rows(options.rounds))
    if options.write:
        page.write({"decoder": section})
