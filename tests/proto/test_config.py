from pathlib import Path

import pytest
from helpers import CLASSIFIER, parse

import oarlock
from oarlock.model.resolved import prepare
from oarlock.proto.config import open_config


def test_paths_follow_the_file_and_overrides_follow_the_current_folder():
    Path("sub").mkdir()
    Path("sub/net.yaml").write_text(CLASSIFIER)
    data = open_config("sub/net.yaml", ["data.test=my #1: file.npz"]).message.data
    assert Path(data.train) == Path("sub/train.npz").resolve()
    assert Path(data.test) == Path("my #1: file.npz").resolve()


def test_overrides_reach_every_kind_of_field():
    config = open_config(
        parse(CLASSIFIER.replace("  layers:", "  parameters: [{name: _out.w0}]\n  layers:")),
        [
            "optimizer.learningRate=1e-4",
            "model.layers.conv.conv_conf.filter_size=2",
            "model.layers[3].size=5",
            "model.layers.0.shape=[1, 4, 4]",
            "model.parameters._out.w0.is_static=true",
            "training={seed: 7}",
            "data.test=",
        ],
    ).message
    x, conv, _, out = config.model.layers[:4]
    assert (x.shape, conv.conv_conf.filter_size, out.size) == ([1, 4, 4], 2, 5)
    assert config.optimizer.learning_rate == 1e-4
    assert config.model.parameters[0].is_static
    assert (config.training.seed, config.training.HasField("batch_size")) == (7, False)
    assert not config.data.test


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("training.seed", "write KEY=VALUE"),
        ("optimizer.lr=1", "Did you mean 'learning_rate'"),
        ("batch_size=1", "It belongs inside 'training'"),
        ("training.seed=x", "seed is 'x'. It takes a whole number"),
        ("training.seed.x=1", "seed has no keys inside it"),
        ("model.layers.cnov.size=1", "Did you mean 'conv'"),
        ("model.layers.9.size=1", "there are 6"),
        ("training.batch_size=0", "must be 1 or more"),
        ("model.layers.conv.conv_conf.filter_size=9", "does not fit"),
    ],
)
def test_a_bad_override_is_named(setting, message):
    with pytest.raises(oarlock.ConfigError, match=message) as caught:
        prepare(open_config(parse(CLASSIFIER), [setting]))
    assert f"--set {setting}" in str(caught.value)


def test_an_override_can_use_a_default_name():
    model = parse("layers: [{type: data, size: 2}, {type: fc, size: 3}, {type: fc, size: 4}]")
    layers = open_config(model, ["model.layers.fc2.size=9"]).message.model.layers
    assert [layer.size for layer in layers] == [2, 3, 9]
