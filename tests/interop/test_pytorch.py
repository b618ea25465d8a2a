"""Pretrained weights. benchmarks/pretrained.py holds the real ones to PyTorch."""

import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import graph, images, predicted, run
from PIL import Image

import oarlock
from oarlock.data.images.pixel_arrays import pixels
from oarlock.kernels.reference import ReferenceKernels
from oarlock.model.opening import open_any
from oarlock.runtime.engine import Engine
from oarlock.trainer.step import TRAINING

THEIRS = {"w0": "weight", "wbias": "bias", "w1": "running_mean", "w2": "running_var"}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """Fresh ones for ResNet-18, as PyTorch would save them."""
    ours = open_any("resnet18").resolved.start(ReferenceKernels(), None).store.values
    arrays = {
        f"{n[1:].rpartition('.')[0]}.{THEIRS[n.rpartition('.')[2]]}": a for n, a in ours.items()
    }
    arrays |= {"fc.weight": arrays["fc.weight"].T.copy(), "bn1.num_batches_tracked": np.array([1])}
    file = tmp_path_factory.mktemp("hub") / "model.safetensors"
    safetensors.numpy.save_file(arrays, file)
    return file


@pytest.fixture
def downloads(weights, hub):
    hub.serve("timm/resnet18.a1_in1k", weights.parent)
    return hub.asked


@pytest.mark.parametrize(
    ("name", "count"), [("resnet18", "11,689,512"), ("resnet50", "25,557,032")]
)
def test_the_configs_have_the_published_sizes_and_a_summary_downloads_nothing(
    name, count, downloads
):
    out = run("summary", name).out
    assert f"{count} parameters" in out and "_layer2.0.downsample.1.w2" in out and not downloads


def test_weights_come_from_the_hub_or_from_a_file(weights, downloads, monkeypatch):
    stored = safetensors.numpy.load_file(weights)
    for network in (oarlock.load("resnet18"), oarlock.load("resnet18", weights)):
        np.testing.assert_equal(network.parameters["_fc.w0"].value, stored["fc.weight"].T)
    assert downloads.count("model.safetensors") == 1
    with pytest.raises(oarlock.DataError, match=r"it has no values for '_layer1.0.conv3.w0'"):
        oarlock.load("resnet50", weights)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(oarlock.Error, match=r'pip install "oarlock\[hub\]"'):
        oarlock.load("resnet18")


def test_init_writes_a_config_that_fine_tunes(downloads):
    for n in range(8):
        Path(f"photos/{'ab'[n % 2]}").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (30, 20 + n), (250 * (n % 2), n, 90)).save(f"photos/{'ab'[n % 2]}/{n}.png")
    assert run("init", "photos", "--pretrained=resnet18", "-o", "net.yaml").status == 0
    small = "--set=model.layers.image.shape=[3,32,32]"
    result = run("train", "net.yaml", "--save-dir=run", "--num-passes=1", small)
    assert "start afresh: _out.w0 (not there), _out.wbias" in result.err
    assert "Frozen: _conv1.w0" in result.err and "frozen at their initial" not in result.err
    assert len(predicted("run", "photos")) == 8 and downloads.count("model.safetensors") == 1


def test_frozen_layers_run_no_backward_pass():
    model = graph(
        "name: x, type: data, shape: [1, 5, 5]",
        "name: a, type: exconv, num_filters: 2, conv_conf: {filter_size: 3}",
        "name: b, type: batch_norm, active_type: relu",
        "name: out, type: fc, size: 1",
        "name: cost, type: sum_cost",
        rest="parameters: [{name: _a.*, is_static: true}, {name: _b.*, is_static: true}]",
    )
    plan = Engine(model, ReferenceKernels(), 0).forward({"x": images(2, 1, 5, 5)}, TRAINING)
    assert {each.layer for each in plan.backward_sections if each.steps} == {"out", "cost"}


@pytest.mark.parametrize("size", [(500, 375), (333, 500), (100, 100)])
def test_a_crop_is_the_middle_of_the_resized_image(size):
    image = Image.fromarray(
        np.random.default_rng(0).integers(256, size=(9, 9, 3), dtype="u1")
    ).resize(size)
    whole = image.resize([235 * side // min(size) for side in size], Image.Resampling.BICUBIC)
    left, top = (round((side - 224) / 2) for side in whole.size)
    expected = np.asarray(whole, int)[top : top + 224, left : left + 224].transpose(2, 0, 1)
    assert abs(pixels(image, (3, 224, 224), crop=0.95) - expected).max() <= 1
