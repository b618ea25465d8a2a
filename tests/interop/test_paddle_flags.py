"""PaddlePaddle's flags as a rewriting of the command line."""

import shlex

import pytest
from helpers import run
from systems import native

from oarlock.interop.paddle import flags


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("train a.yaml --typo x", "train a.yaml --typo x"),
        ("train --config a --use_gpu --gpu_id=1", "train a --device=cuda:1"),
        ("train a --nouse_gpu --trainer_count 3 --resume", "train a --resume --threads=3"),
        ("train a --trainer_count=3 --threads=2", "train a --threads=2"),
        ("train a --prev_batch_state=0", "train a --set=training.prev_batch_state=False"),
        (
            "train --set a_b=c a --saving_period=2",
            "train a --set=a_b=c --set=training.saving_period=2",
        ),
        ("train a --job=test --save_dir=run --seed=4", "test run --set=training.seed=4"),
        ("train a --job=test --test_pass=2", "test a --init-model-path=output/model/pass-00002"),
        ("train a --job=time --init_model_path=p --log_period=1", "time a"),
        ("train a --job=checkgrad --checkgrad_eps=0.1", "checkgrad a --checkgrad-eps=0.1"),
        (
            "train a --start_pass=5 --num_passes=2",
            "train a --num-passes=2 --resume --save-dir=output/model --num-passes=7",
        ),
        ("train --job=test -h", "train --help"),
    ],
)
def test_each_flag_comes_to_options_of_today(old, new):
    wanted = [native(word) for word in shlex.split(new)]
    assert flags.translate(shlex.split(old), passes_saved=lambda folder: 5) == wanted


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a --config=b", "name one CONFIG"),
        ("a --job=fly", "Invalid value for '--job'"),
        ("a --gpu_id", "requires an argument"),
        ("a --test_pass=1", "is for --job=test"),
        ("a --use_gpu=0 --typo", "No such option"),
    ],
)
def test_a_faulty_one_is_refused(arguments, message):
    result = run("train", *arguments.split())
    assert result.status == 2 and message in result.err


def test_a_plain_train_does_not_pass_through_it(monkeypatch):
    monkeypatch.delattr(flags, "translate")
    result = run("train", "missing.yaml", "--num_passes=1", "--prev-batch-state")
    assert result.status == 2 and "missing.yaml" in result.err
