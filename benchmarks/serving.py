"""Loads `oarlock serve` with 32 clients on a table model, and checks every answer.

A tenth of the requests are bad. The clients share the machine's cores with the server.
"""

import argparse
import asyncio
import csv
import io
import json
import math
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import page
from measuring import HERE

CLIENTS = 32
DISTINCT_ROWS = 5000
TOLERANCE = 1e-4
OARLOCK = [sys.executable, "-m", "oarlock"]
PENGUINS = HERE.parent / "configs" / "penguins" / "penguins.csv"
NUMBERS = ("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")
BAD_CELLS = (
    ("body_mass_g", "heavy"),
    ("island", [1]),
    ("bill_length_mm", math.nan),
    ("bill_depth_mm", 1e39),
)


class Case(NamedTuple):
    """A request, and the answer that it must get."""

    request: bytes
    status: int
    expected: dict[str, Any]


def command(*arguments: object) -> str:
    done = subprocess.run([*OARLOCK, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def varied_rows(rng: random.Random) -> Iterator[dict[str, Any]]:
    with PENGUINS.open() as file:
        known = [row for row in csv.DictReader(file) if row["sex"] in ("male", "female")]
    for row in rng.choices(known, k=DISTINCT_ROWS):
        numbers = {name: round(float(row[name]) * rng.uniform(0.9, 1.1), 2) for name in NUMBERS}
        yield row | numbers


def request_of(row: dict[str, Any]) -> bytes:
    body = json.dumps({"rows": [row]})
    head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def cases_for(model: Path) -> list[Case]:
    """The requests, with what `oarlock predict` says of their rows."""
    rng = random.Random(0)
    rows = list(varied_rows(rng))
    path = model.with_name("rows.csv")
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    printed = csv.DictReader(io.StringIO(command("predict", model, path)))
    cases = []
    for number, (row, answer) in enumerate(zip(rows, printed, strict=True)):
        if number % 10:
            cases.append(Case(request_of(row), 200, answer))
        else:
            column, value = rng.choice(BAD_CELLS)
            bad = row | {column: value}
            cases.append(Case(request_of(bad), 422, {"row": 1, "column": column}))
    rng.shuffle(cases)
    return cases


def is_right(case: Case, status: int, body: dict[str, Any]) -> bool:
    if status != case.status:
        return False
    if status != 200:
        return case.expected.items() <= body.items()
    (found,) = body["predictions"]
    return found.keys() == case.expected.keys() and all(
        own == shown if key == "prediction" else abs(own - float(shown)) < TOLERANCE
        for (key, own), shown in zip(found.items(), case.expected.values(), strict=True)
    )


async def client(port: int, cases: Iterator[Case], times: list[float]) -> None:
    """Sends one request after another on one connection, until the shared cases run out."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for case in cases:
        started = time.perf_counter()
        writer.write(case.request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        times.append(time.perf_counter() - started)
        if not is_right(case, int(head.split()[1]), json.loads(body)):
            raise AssertionError(f"{case} got the wrong answer: {head + body!r}")
    writer.close()


async def load(port: int, cases: list[Case], count: int) -> list[float]:
    """The time that each of so many requests took."""
    shared = (cases[number % len(cases)] for number in range(count))
    times: list[float] = []
    await asyncio.gather(*(client(port, shared, times) for _ in range(CLIENTS)))
    return times


def megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024


def measure(model: Path, requests: int, rounds: int) -> Iterator[list[str]]:
    cases = cases_for(model)
    yield ["Requests so far", "A second", "Median, ms", "99th percentile, ms", "Memory, MB"]
    serve = [*OARLOCK, "serve", str(model), "--port=0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            ready = next(line for line in server.stderr or () if line.startswith("Serving"))
            port = int(ready.rpartition(":")[2])
            count = requests // rounds
            for done in range(count, requests + 1, count):
                started = time.perf_counter()
                times = asyncio.run(load(port, cases, count))
                rate = count / (time.perf_counter() - started)
                cuts = statistics.quantiles(times, n=100)
                waits = (f"{1000 * cuts[percent - 1]:.1f}" for percent in (50, 99))
                yield [f"{done:,}", f"{rate:,.0f}", *waits, f"{megabytes(server.pid):.1f}"]
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        config, model = Path(folder, "net.yaml"), Path(folder, "run")
        command("init", PENGUINS, "--target=species", "-o", config)
        command("train", config, "--save-dir", model)
        section = page.printed_table(measure(model, options.requests, options.rounds))
    if options.write:
        page.write({"serving": section})
