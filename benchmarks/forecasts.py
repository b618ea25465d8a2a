"""Scores the forecasters that `init` writes, unedited, on M4 Hourly and on Victoria's demand.

It exits with 1 if one misses its target.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import page
import pandas as pd
from accuracy import oarlock

SEEDS = (1, 2, 3)
DAY = 24
VIC_ELEC_TESTED = 8760


def trained(folder: Path, seed: int, *options: str) -> float:
    """The seconds of `init` and `train` on train.csv."""
    started = time.perf_counter()
    oarlock("init", f"{folder}/train.csv", "--task=forecast", *options, f"--output={folder}/f.yaml")
    oarlock("train", f"{folder}/f.yaml", f"--save-dir={folder}/run", f"--seed={seed}")
    return time.perf_counter() - started


def long_form(file: Path) -> pd.DataFrame:
    """M4's series, which are a row each, with a row for each hour."""
    wide = pd.read_csv(file, index_col=0).rename_axis("series")
    long = wide.stack().dropna().rename("value").reset_index()[["series", "value"]]
    return long.assign(hour=long.groupby("series").cumcount())


def m4(data: Path, folder: Path, seed: int) -> tuple[float, float, float, float]:
    """The MASE, that of the seasonal naive, the share that 90% intervals cover, and the seconds."""
    train, test = (
        long_form(data / f"m4-hourly/Hourly-{part}.csv.gz") for part in ("train", "test")
    )
    train.to_csv(folder / "train.csv", index=False)
    seconds = trained(folder, seed, "--target=value", "--group=series", "--horizon=48")
    oarlock("forecast", f"{folder}/run", "--interval=0.9", f"--output={folder}/next.csv")
    found = pd.read_csv(folder / "next.csv")
    assert found["series"].tolist() == test["series"].tolist()
    by_series = train.groupby("series", sort=False)["value"]
    scales = by_series.apply(lambda values: values.diff(DAY).abs().mean()).to_numpy()
    naive = np.concatenate([np.tile(values[-DAY:], 2) for _, values in by_series])

    def mase(predicted: np.ndarray) -> float:
        return float(
            (abs(predicted - test["value"].to_numpy()).reshape(-1, 48).mean(1) / scales).mean()
        )

    covered = test["value"].between(found["lower"], found["upper"]).mean()
    return mase(found["prediction"].to_numpy()), mase(naive), covered, seconds


def vic_elec(data: Path, folder: Path, seed: int, *known: str) -> tuple[float, float, float, float]:
    """The same for the RMSE 24 hours ahead."""
    hours = pd.read_csv(data / "vic-elec/vic_elec.csv.gz")[::2]
    hours = hours[["Time", "Demand", "Temperature", "Holiday"]]
    hours[:-VIC_ELEC_TESTED].to_csv(folder / "train.csv", index=False)
    hours[-VIC_ELEC_TESTED:].to_csv(test := folder / "test.csv", index=False)
    seconds = trained(folder, seed, "--target=Demand", "--horizon=24", *known)
    scores = json.loads(oarlock("test", f"{folder}/run", str(test), "--json"))
    oarlock("predict", f"{folder}/run", str(test), "--interval=0.9", f"--output={folder}/p.csv")
    found = pd.read_csv(folder / "p.csv")
    truth = hours["Demand"].to_numpy()[-VIC_ELEC_TESTED:]
    rmse = np.sqrt(np.square(found["prediction"] - truth).mean())
    covered = ((found["lower"] <= truth) & (truth <= found["upper"])).mean()
    return rmse, scores["baseline_rmse"], covered, seconds


# Each one's title, its metric, its target, and how to measure it.
TASKS = {
    "m4": ("M4 Hourly", "MASE", 0.89, m4),
    "known": (
        "`vic-elec`, with `--known`",
        "RMSE",
        216,
        lambda *given: vic_elec(*given, "--known=Temperature", "--known=Holiday"),
    ),
    "past": ("`vic-elec`, from the past alone", "RMSE", math.inf, vic_elec),
}


def rows(data: Path, names: list[str], are_met: list[bool]) -> Iterator[list[str]]:
    yield ["Data", "Metric", "Oarlock", "Seasonal naive", "90% intervals cover", "Seconds"]
    for name in names:
        title, metric, target, measure = TASKS[name]
        found = []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as folder:
                found.append(measure(data, Path(folder), seed))
        error, naive, covered, seconds = np.mean(found, 0)
        are_met.append(error <= target)
        spread = f"{min(found)[0]:.3g} to {max(found)[0]:.3g}"
        yield [
            title,
            metric,
            f"{error:.3g} ({spread})",
            f"{naive:.3g}",
            f"{covered:.1%}",
            f"{seconds:.0f}",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the data sets that the docs list")
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(TASKS)}")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    met: list[bool] = []
    table = page.printed_table(rows(options.data, options.names or list(TASKS), met))
    if options.write:
        page.write({"forecasts": table})
    sys.exit(not all(met))
