"""`fit`: what `oarlock init` and `oarlock train` do, on rows in memory."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.api.fit_options import init_options
from oarlock.api.predictor import Predictor, of_trained
from oarlock.api.training_rows import TrainingRows, table_to_score
from oarlock.data import cache
from oarlock.data.given_rows import GivenRows, is_path
from oarlock.errors import listed
from oarlock.kernels.devices import open_device
from oarlock.proto import TrainerConfig
from oarlock.report.progress import progress_display
from oarlock.report.score_text import headline
from oarlock.scaffold import propose
from oarlock.scaffold.survey import Survey
from oarlock.system.escapes import one_line
from oarlock.trainer.datasets import Tables
from oarlock.trainer.training import train


def fit(
    rows: Any,
    target: Any = None,
    save_dir: str | os.PathLike[str] | None = None,
    *,
    test: Any = None,
    num_passes: int | None = None,
    seed: int | None = None,
    overrides: Sequence[str] = (),
    verbose: bool = True,
    threads: int | None = None,
    device: str = "cpu",
    **options: Any,
) -> Predictor:
    """Chooses a model that suits some rows, and trains it.

    Parameters
    ----------
    rows : DataFrame, dict of columns, list of dicts, or path
        The training data, with its target.
    target : str or list, optional
        The column to predict, or several. By default, the last.
    save_dir : str or path, optional
        A folder for the run. Without it, nothing is written.
    test : DataFrame, dict, list or path, optional
        Rows to score the trained model on.
    num_passes, seed : int, optional
        As for `oarlock train`.
    overrides : list of str
        Changes to the config, as for --set, such as "optimizer.learning_rate=0.001".
    verbose : bool, default True
        Whether to show the progress, on standard error.
    threads : int, optional
        How many CPU threads to compute with. By default, one for each core.
    device : str, default "cpu"
        Where to compute, as the command line's --device takes it.
    **options
        The options of `oarlock init`, such as task, type, drop, time, group, horizon and
        pretrained; and weight, a column that says how much each row counts.

    Returns
    -------
    Predictor

    Examples
    --------
    >>> import oarlock
    >>> rows = {"size": [1.5, 2.5, 8.5, 9.5] * 10, "code": ["007", "007", "NA", "NA"] * 10}
    >>> predictor = oarlock.fit(rows, target="code", verbose=False)
    >>> predictor.predict({"size": [1.5, 9.5]})["prediction"].tolist()
    ['007', 'NA']
    """
    kernels = open_device(device, threads)
    changes = [overrides] if isinstance(overrides, str) else list(overrides)
    for key, value in (("num_passes", num_passes), ("seed", seed)):
        if value is not None:
            changes.append(f"training.{key}={value}")
    with contextlib.ExitStack() as stack:
        if save_dir is None:
            stack.enter_context(cache.unused())
        config, tables, found = _proposed(rows, test, {"target": target, **options})
        if verbose:
            _say(_summary(found))
        model = train(
            config,
            tables,
            None if save_dir is None else Path(save_dir),
            overrides=changes,
            watchers=[stack.enter_context(progress_display())] if verbose else [],
            open_kernels=lambda: kernels,
        )
    if verbose and model.test:
        _say(f"Test: {headline(model.test)} on {model.test['samples']} samples")
    return of_trained(model, threads, device)


def _proposed(
    rows: Any, test: Any, keywords: dict[str, Any]
) -> tuple[TrainerConfig, Tables, Survey]:
    """The config that `init` would write, the data that it cannot name, and what it found."""
    given = None if is_path(rows) else GivenRows.of(rows)
    test_file = test if is_path(test) else None
    options = init_options(keywords | {"test": test_file}, given.columns if given else None)
    own = TrainingRows(given, options) if given else None
    proposal = propose(own.table if own else Path(rows), options)
    data = proposal.config.data
    if own:
        data.column_types.extend(own.column_types(data, proposal.survey))
    tables = Tables(own.table if own else None)
    if test is not None and not is_path(test):
        zones = own.zones if own else {}
        tables = tables._replace(test=table_to_score(test, options, zones))
    return proposal.config, tables, proposal.survey


def _summary(found: Survey) -> str:
    """What is predicted, with any columns that are left out."""
    targets = listed(f"{each.name!r} ({each.type})" for each in found.targets)
    text = f"Predicting {targets}, on {found.rows:,} rows."
    if dropped := listed(f"{each.name!r} ({each.about})" for each in found.dropped):
        text += f" Left out: {dropped}."
    return text


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr, flush=True)
