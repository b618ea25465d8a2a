"""Scores the configs that `init` writes for nine tables, beside LightGBM's and CatBoost's defaults.

The error is RMSE, or log loss for a class. It exits with 1 if Oarlock misses its targets.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import page
import pandas as pd
from accuracy import oarlock
from sklearn.model_selection import train_test_split

SEEDS = (0, 1, 2)
MOST_MEAN, MOST_EACH = 0.89, 1.02  # of the error, over LightGBM's
# Each table's target, whether that is a class, and the columns that no tool gets.
TABLES = {
    "ames": ("Sale_Price", False, ()),
    "check_times": ("check_time", False, ("package", "status")),
    "hotel_rates": ("avg_price_per_room", False, ()),
    "diamonds": ("price", False, ()),
    "energy": ("x8", False, ()),
    "credit_data": ("Status", True, ()),
    "mlc_churn": ("churn", True, ()),
    "cells": ("class", True, ("case",)),
    "letter": ("lettr", True, ()),
}


class Split(NamedTuple):
    train: pd.DataFrame
    test: pd.DataFrame
    target: str
    has_classes: bool

    def error(self, predicted: np.ndarray) -> float:
        """`predicted` is numbers, or the probabilities of the classes in sorted order."""
        truth = self.test[self.target]
        if not self.has_classes:
            return float(np.sqrt(np.square(predicted - truth).mean()))
        places = np.searchsorted(sorted(set(self.train[self.target])), truth)
        return float(-np.log(predicted[np.arange(len(truth)), places].clip(1e-15)).mean())


def split(data: Path, name: str, seed: int) -> Split:
    target, has_classes, dropped = TABLES[name]
    if name == "energy":
        frame = pd.read_csv(data / "energy.txt", sep=r"\s+", header=None).add_prefix("x")
    else:
        frame = pd.read_csv(data / f"{name}.csv.gz")
    frame = frame.drop(columns=["rownames", *dropped], errors="ignore")
    strata = frame[target] if has_classes else None
    train, test = train_test_split(frame, test_size=0.2, random_state=seed, stratify=strata)
    return Split(train, test, target, has_classes)


def for_trees(own: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inputs, with texts as categories, and a date as a day number and a weekday."""
    both = pd.concat([own.train, own.test]).drop(columns=own.target)
    for name in both.select_dtypes(exclude=["number", "bool"]):
        if name.endswith("_date"):
            dates = pd.to_datetime(both.pop(name))
            both[name] = (dates - dates.min()).dt.days
            both[f"{name}_weekday"] = dates.dt.day_of_week
        else:
            both[name] = both[name].fillna("missing").astype("category")
    return both[: len(own.train)], both[len(own.train) :]


def boosted(own: Split, library: str) -> float:
    train, test = for_trees(own)
    model: Any
    if library == "lightgbm":
        import lightgbm

        model = (lightgbm.LGBMClassifier if own.has_classes else lightgbm.LGBMRegressor)(
            verbose=-1, n_jobs=1
        )
    else:
        import catboost

        kind = catboost.CatBoostClassifier if own.has_classes else catboost.CatBoostRegressor
        categories = list(train.select_dtypes("category"))
        model = kind(verbose=0, cat_features=categories, allow_writing_files=False)
    model.fit(train, own.train[own.target])
    return own.error(model.predict_proba(test) if own.has_classes else model.predict(test))


def ours(own: Split) -> tuple[float, float, float]:
    """The error, the seconds of `init` and `train`, and the share that 90% intervals cover."""
    with tempfile.TemporaryDirectory() as folder:
        own.train.to_csv(train := f"{folder}/train.csv", index=False)
        own.test.to_csv(test := f"{folder}/test.csv", index=False)
        started = time.perf_counter()
        oarlock("init", train, f"--target={own.target}", f"--output={folder}/net.yaml")
        oarlock("train", f"{folder}/net.yaml", f"--save-dir={folder}/run")
        seconds = time.perf_counter() - started
        options = [] if own.has_classes else ["--interval=0.9"]
        oarlock("predict", f"{folder}/run", test, *options, f"--output={folder}/out.csv")
        found = pd.read_csv(f"{folder}/out.csv")
    if own.has_classes:
        titles = [f"probability_{each}" for each in sorted(set(own.train[own.target]))]
        return own.error(found[titles].to_numpy()), seconds, np.nan
    truth = own.test[own.target].to_numpy()
    covered = (found["lower"] <= truth) & (truth <= found["upper"])
    return own.error(found["prediction"].to_numpy()), seconds, covered.mean()


def rows(
    data: Path, names: list[str], peers: list[str], ratios: list[float]
) -> Iterator[list[str]]:
    titles = {"lightgbm": "LightGBM", "catboost": "CatBoost"}
    yield ["Table", "Rows", "Oarlock", *map(titles.get, peers), "Over LightGBM", "Seconds", "Cover"]
    errors = []
    for name in names:
        splits = [split(data, name, seed) for seed in SEEDS]
        error, seconds, cover = np.mean(list(map(ours, splits)), 0)
        errors.append([error, *(statistics.mean(boosted(s, p) for s in splits) for p in peers)])
        ratios.append(error / errors[-1][1])
        yield [
            f"`{name}`",
            f"{len(splits[0].train):,}",
            *(f"{each:,.0f}" if each > 1000 else f"{each:#.4g}" for each in errors[-1]),
            f"{ratios[-1]:.2f}",
            f"{seconds:.0f}",
            "" if np.isnan(cover) else f"{cover:.1%}",
        ]
    means = np.exp(np.log(np.array(errors) / np.array(errors)[:, 1:2]).mean(0))
    yield ["Geometric mean over LightGBM", "", *(f"{each:.2f}" for each in means), "", "", ""]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the data sets that the docs list")
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(TABLES)}")
    parser.add_argument("--no-catboost", action="store_true", help="it is the slowest")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    libraries = ["lightgbm"] if options.no_catboost else ["lightgbm", "catboost"]
    over: list[float] = []
    table = page.printed_table(
        rows(options.data / "tables", options.names or list(TABLES), libraries, over)
    )
    if options.write:
        page.write({"tables": table})
    sys.exit(statistics.geometric_mean(over) > MOST_MEAN or max(over) > MOST_EACH)
