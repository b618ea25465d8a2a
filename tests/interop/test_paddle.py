"""TrainerConfigs, the old updates, sparse inputs, evaluators and flags."""

import shutil
import struct
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import CONFORMANCE, assert_close, images, run, scored
from systems import native

import oarlock
from oarlock.model.opening import open_any

LENET = CONFORMANCE / "legacy" / "net_lenet"
B = 4


def linear(opt, parameter="", more="", size=3):
    Path("trainer.protostr").write_text(f"""
model_config {{
  type: "nn"
  layers {{ name: "x" type: "data" size: {size} }}
  layers {{ name: "y" type: "fc" size: 2
    inputs {{ input_layer_name: "x" input_parameter_name: "w" }} }}
  layers {{ name: "t" type: "data" size: 2 }}
  layers {{ name: "cost" type: "square_error"
    inputs {{ input_layer_name: "y" }} inputs {{ input_layer_name: "t" }} }}
  parameters {{ name: "w" initial_std: 0.5 {parameter} }}
  sub_models {{ name: "root" }} {more}
}}
opt_config {{ batch_size: {B} algorithm: "sgd" learning_rate: 0.01 l1weight: 0.1 {opt} }}
save_dir: "./output/model"
""")
    return "trainer.protostr"


def old_engine(method, w, gradients, rates, momentum=0, decay=0, l1=0):
    """On the summed cost, with the settings as they are written."""
    v, a, m, u = (np.zeros_like(w) for _ in range(4))
    for t, r in enumerate(rates, 1):
        g, k, s = gradients(w, t - 1).clip(-3, 3), 1 if t == 1 else 0.05, 1
        if method in ("adam", "adamax"):
            m = 0.9 * m + 0.1 * g
            a = 0.999 * a + 0.001 * g**2 if method == "adam" else np.maximum(0.999 * a, abs(g))
            step = np.sqrt(1 - 0.999**t) * m / (np.sqrt(a) + 0.1) if method == "adam" else m / a
            w = w - r * step / (1 - 0.9**t)
        else:
            if method == "torch_momentum":
                s = 1 if t == 1 else 1 - momentum
            elif method == "adadelta":
                a = 0.95 * a + 0.05 * g**2
                s = np.sqrt((u + 0.1) / (a + 0.1))
                u = 0.95 * u + 0.05 * (s * g) ** 2
            elif method != "momentum":
                a = a + g**2 if method == "adagrad" else 0.95 * a + k * g**2
                m = 0.95 * m + 0.05 * g if method == "rmsprop" else 0
                s = 1 / np.sqrt(a - m**2 + 0.1)
            v = momentum * v - r * s * (g + (0 if l1 else decay) * w)
            w = w + v
        if l1:
            w = np.sign(w) * np.maximum(abs(w) - r * s * l1, 0) / (1 + r * s * decay)
    return w


def assert_follows(method, opt, rates, **settings):
    names = {"momentum": "momentum", "decay": "decay_rate", "l1": "decay_rate_l1"}
    own = " ".join(f"{names[key]}: {value}" for key, value in settings.items())
    shared = "ada_epsilon: 0.1 adam_epsilon: 0.1 gradient_clipping_threshold: 3"
    trainer = oarlock.Trainer(linear(f'learning_method: "{method}" {shared} {opt}', own))
    weight, batches = (
        trainer.network.parameters["w"],
        [images(B + n % 2, 5, seed=n) for n in range(8)],
    )

    def gradients(w, step):
        x, t = batches[step][:, :3], batches[step][:, 3:]
        return 2 * x.T @ (x @ w - t)

    expected = old_engine(method, weight.value.astype(float), gradients, rates, **settings)
    for batch in batches:
        trainer.step({"x": batch[:, :3], "t": batch[:, 3:]})
    assert_close(weight.value, expected)


@pytest.mark.parametrize("settings", [{"momentum": 0.8, "decay": 0.5}, {"l1": 2, "decay": 0.5}])
@pytest.mark.parametrize(
    "method",
    [
        "momentum",
        "torch_momentum",
        "adagrad",
        "decayed_adagrad",
        "rmsprop",
        "adadelta",
        "adam",
        "adamax",
    ],
)
def test_each_method_takes_the_old_engine_s_steps(method, settings):
    assert_follows(method, "", [0.01] * 8, **settings)


@pytest.mark.parametrize(
    ("name", "a", "b", "rate"),
    [
        ("poly", 0.1, 0.75, lambda n: 0.01 * (1 + 0.1 * n) ** -0.75),
        ("caffe_poly", 20, 2, lambda n: 0.01 * max(1 - n / 20, 0) ** 2),
        ("exp", 0.5, 10, lambda n: 0.01 * 0.5 ** (n / 10)),
        ("discexp", 0.5, 10, lambda n: 0.01 * 0.5 ** (n // 10)),
        ("linear", 0.0004, 0.002, lambda n: max(0.01 - 0.0004 * n, 0.002)),
        ("manual", 0, 0, lambda n: 0.01 if n <= 8 else 0.005 if n <= 16 else 0.001),
    ],
)
def test_each_schedule_counts_samples(name, a, b, rate):
    opt = (
        f'learning_rate_schedule: "{name}" learning_rate_decay_a: {a} learning_rate_decay_b: {b} '
        'learning_rate_args: "8:1,16:0.5,20:0.1"'
    )
    assert_follows("momentum", opt, [rate(B * t) for t in range(1, 9)], momentum=0.9)


def test_an_average_window_is_refused_for_training_alone():
    config = linear("average_window: 0.5")
    assert oarlock.load(config).forward({"x": np.ones((1, 3))})["y"].shape == (1, 2)
    assert run("import", config, "-o", "new").status == 0
    for each in (config, "new/config.yaml"):
        with pytest.raises(oarlock.ConfigError, match="its training needs average_window"):
            oarlock.Trainer(each)
    assert oarlock.Trainer(config, optimizer={"unsupported": []}).network.parameters
    np.savez("data.npz", x=np.ones((4, 3)), t=np.ones((4, 2)))
    options = "--set=data.train=data.npz", "--set=optimizer.unsupported=[]", "--save-dir=run"
    assert run("train", config, *options, "--num-passes=1").status == 0


def test_a_config_starts_from_its_init_model_path():
    config = Path(linear(""))
    config.write_text(config.read_text() + 'init_model_path: "start"')
    Path("start").mkdir()
    Path("start/w").write_bytes(struct.pack("<iIQ6f", 0, 4, 6, *range(6)))
    assert oarlock.Trainer(config).network.parameters["w"].value.ravel().tolist() == [*range(6)]


def test_all_that_is_not_supported_is_in_one_message():
    more = """
  layers { name: "a" type: "mdlstmemory" inputs { input_layer_name: "y" } }
  layers { name: "b" type: "mixed" inputs { input_layer_name: "y" proj_conf { type: "pool" } } }
  layers { name: "c" type: "fc" size: 1 user_arg: "own"
    inputs { input_layer_name: "y" } }
  """
    with pytest.raises(oarlock.ConfigError) as refusal:
        oarlock.load(linear('learning_method: "sparse_momentum"', more=more))
    assert {line.strip() for line in str(refusal.value).splitlines()[1:]} == {
        "the learning method 'sparse_momentum': opt_config (trainer.protostr:18)",
        "the projection 'pool': 'b' (trainer.protostr:13)",
        "the layer type 'mdlstmemory': 'a' (trainer.protostr:12)",
        "the field user_arg of fc: 'c' (trainer.protostr:14)",
    }


def test_a_sparse_input_is_its_dense_rows():
    network, dense = oarlock.load(linear("", size=6)), np.eye(6)[[1, 0, 5]]
    dense[0, 4], dense[1, 0] = 1, 0
    expected = network.forward({"x": dense})["y"]
    padded = np.array([[1, 4], [-1, -1], [5, -1]])
    for fed in (padded, oarlock.Ragged([1, 4, 5], [2, 0, 1])):
        np.testing.assert_equal(network.forward({"x": fed})["y"], expected)
    steps = network.forward({"x": oarlock.Ragged(padded, [2, 1])})["y"]
    np.testing.assert_equal((steps.values, steps.lengths), (expected, [2, 1]))
    with pytest.raises(oarlock.DataError, match="the position 6"):
        network.forward({"x": padded + 1})
    np.savez("train.npz", x=padded, t=np.ones((3, 2)))
    assert run("train", "trainer.protostr", "--set=data.train=train.npz").status == 0


def test_conv_projections_are_convolutions_and_cudnn_names_are_the_plain_ones():
    conf = "conv_conf { filter_size: 3 padding: 1 channels: 2 img_size: 4 }"
    inputs = "".join(
        f'inputs {{ input_layer_name: "x" input_parameter_name: "w{n}" '
        f'proj_conf {{ type: "conv" num_filters: {n} {conf} }} }}'
        for n in (2, 3)
    )
    plain = "".join(
        f'layers {{ name: "c{n}" type: "cudnn_conv" num_filters: {n} '
        f'inputs {{ input_layer_name: "x" input_parameter_name: "w{n}" {conf} }} }}'
        for n in (2, 3)
    )
    Path("m.protostr").write_text(
        f'layers {{ name: "x" type: "data" size: 32 }} {plain} sub_models {{ }}'
        f'layers {{ name: "y" type: "concat2" size: 80 active_type: "relu" {inputs} '
        'bias_parameter_name: "b" bias_size: 5 shared_biases: true }'
    )
    network, bias = oarlock.load("m.protostr"), images(5)
    network.parameters["b"].set_value(bias)
    found = network.forward({"x": images(2, 32)}, ["c2", "c3", "y"])
    assert_close(
        found["y"], np.maximum(np.hstack([found["c2"], found["c3"]]) + bias[:, None, None], 0)
    )


def test_evaluators_are_metrics():
    Path("m.protostr").write_text("""
layers { name: "x" type: "data" size: 3 }
layers { name: "label" type: "data" size: 3 }
layers { name: "crf" type: "crf" size: 3
  inputs { input_layer_name: "x" input_parameter_name: "w" } inputs { input_layer_name: "label" } }
layers { name: "wrong" type: "crf_decoding" size: 3
  inputs { input_layer_name: "x" input_parameter_name: "w" } inputs { input_layer_name: "label" } }
parameters { name: "w" initial_std: 0 }
evaluators { name: "error" type: "sum" input_layers: "wrong" }
evaluators { name: "f" type: "chunk" input_layers: ["wrong", "label"]
  chunk_scheme: "IOB" num_chunk_types: 1 }
evaluators { name: "top1" type: "classification_error" input_layers: ["x", "label"] }
evaluators { name: "top2" type: "classification_error" input_layers: ["x", "label"] top_k: 2 }
evaluators { name: "b" type: "precision_recall" input_layers: ["x", "label"] positive_label: 0 }
evaluators { name: "shown" type: "value_printer" input_layers: "x" }
sub_models { }""")
    said, true = [0, 1, 2, 0, 0], [0, 1, 2, 0, 1]  # B I O, then B B for B I
    x = np.eye(3)[said] + [0, 0.1, 0]
    feed = {"x": oarlock.Ragged(x, [3, 2]), "label": oarlock.Ragged(true, [3, 2])}
    found = oarlock.Trainer("m.protostr").test(feed)
    expected = {
        "error": 1 / 2,
        "f": 2 / 5,
        "top1": 1 / 5,
        "top2": 0,
        "b.precision": 2 / 3,
        "b.recall": 1,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda whole: whole[:-8],
            r"parameter '.*': its header promises \d+ bytes of values, and \d+",
        ),
        (lambda whole: struct.pack("<q", 1 << 60) + whole[8:], "promises a config of 1,152,921"),
        (lambda whole: whole + b"x", "1 bytes follow its last parameter"),
    ],
)
def test_a_damaged_merged_model(damage, message):
    Path("model").write_bytes(damage((LENET / "model.paddle").read_bytes()))
    with pytest.raises(oarlock.DataError, match=message):
        oarlock.load("model")


@pytest.fixture
def old_command():
    shutil.copy(LENET / "inputs.npz", "data.npz")
    data = "--set=data={train: data.npz, test: data.npz}", "--set=training.batch_size=2"
    return (
        "train",
        f"--config={LENET / 'model.protostr'}",
        *data,
        "--use_gpu=false",
        "--trainer_count=2",
    )


def test_the_old_jobs(old_command):
    weights = f"--init_model_path={LENET / 'params'}"
    cost = float(np.load(LENET / "expected.npz")["cost"]) / len(np.load("data.npz")["label"])
    assert f"{cost:.5g}" in run(*old_command, "--job=test", weights).out
    assert (
        "check passed" in run(*old_command, "--job=checkgrad", "--checkgrad_eps=1e-5", weights).out
    )
    assert "samples a second" in run(*old_command, "--job=time").out
    with mock.patch("oarlock.kernels.cuda.open_gpu", side_effect=oarlock.Error) as open_gpu:
        assert run(*old_command, "--use_gpu", "--gpu_id=1").status == 2
    open_gpu.assert_called_once_with(1, 0)
    assert "trainer_count" not in run("train", "--help").out.replace("-", "_")


def test_the_old_flags_of_training(old_command):
    more = "--save_dir=out", "--prev_batch_state=0", "--thread_local_rand_use_global_seed=true"
    result = run(*old_command, *more, "--num_passes=5", "--saving_period=2", "--log_period=1")
    assert "pass 5/5, batch 1/" in result.err
    assert sorted(each.stem for each in Path("out/checkpoints").iterdir()) == [
        "pass-00003",
        "pass-00005",
    ]
    assert "after pass 5 of 7" in run(*old_command, *more, "--start_pass=5", "--num_passes=2").err
    assert "after 7 passes" in run(*old_command, *more, "--start_pass=3").err
    shutil.copytree(LENET / "params", "old/pass-00002")
    result = run(*old_command, "--save_dir=old", "--start_pass=3", "--num_passes=1")
    assert native("the weights in old/pass-00002") in result.err and scored("old")["samples"]


def test_a_config_script_is_never_run():
    for name in ("conf.py", "trainer.conf"):
        Path(name).write_text("from paddle.trainer_config_helpers import *\nopen('ran', 'w')")
        assert f"paddle.utils.dump_config {name}" in run("train", f"--config={name}").err
    assert not Path("ran").exists()


def test_the_test_job_finds_the_old_passes(old_command):
    cost = float(np.load(LENET / "expected.npz")["cost"]) / len(np.load("data.npz")["label"])
    Path("output/model/pass-00000").mkdir(parents=True)
    shutil.copytree(LENET / "params", "output/model/pass-00001")
    for flags in ((), ("--save_dir=output/model",), ("--test_pass=1",)):
        assert f"{cost:.5g}" in run(*old_command, "--job=test", *flags).out
    assert "pass-00000: it has no values" in run(*old_command, "--job=test", "--test_pass=0").err


def test_the_wrong_one_of_the_old_files_is_explained():
    assert "Give both" in run("import", LENET / "params.tar", "-o", "new").err
    shutil.copytree(LENET / "params", "old/pass-00004")
    result = run("import", LENET / "model.protostr", "old", "-o", "new")
    assert native("Name one, such as old/pass-00004") in result.err


def test_error_clipping_goes_from_the_summed_cost_to_the_mean():
    clipped = """layers { name: "c" type: "addto" error_clipping_threshold: 8
      inputs { input_layer_name: "y" } }"""
    config = open_any(linear("", more=clipped), ()).resolved.config
    assert config.model.layers[-1].error_clipping_threshold == 8 / config.training.batch_size
