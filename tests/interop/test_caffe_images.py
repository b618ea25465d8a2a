"""An image file gets what Caffe would have fed its net."""

from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, onnx_session, predicted, run, scored
from PIL import Image

import oarlock
from oarlock.interop.caffe import schema_pb2 as caffe
from oarlock.proto import read_message

FLATTEN = 'layer { name: "f" type: "Flatten" bottom: "data" top: "f" }'
CLASSIFIER = """
layer { name: "ip" type: "InnerProduct" bottom: "data" top: "ip"
  inner_product_param { num_output: 2 bias_term: false } }"""
LOSS = 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "ip" bottom: "label" }'
DEPLOY = 'input: "data" input_dim: [1, 3, 2, 2]'


def blob(array):
    return caffe.Blob(shape={"dim": array.shape}, data=array.ravel().tolist())


def photo(height, width):
    """Writes a random one, and returns it as OpenCV reads it, channels first."""
    rgb = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    Path("photos").mkdir(exist_ok=True)
    Image.fromarray(rgb).save("photos/a.png")
    return rgb.transpose(2, 0, 1)[::-1].astype(float)


def mean_file(*shape):
    mean = np.random.default_rng(1).uniform(90, 130, shape)
    Path("mean.binaryproto").write_bytes(blob(mean[None]).SerializeToString())
    return mean


def reader(kind, transform="", more=""):
    return f'layer {{ name: "d" type: "{kind}" top: "data" top: "label" {more} ' + (
        f"transform_param {{ {transform} }} }}"
    )


def imported(text, weights=None, **transform):
    """`transform` is that of the data layer which the caffemodel was trained with."""
    trained = caffe.Net()
    trained.layer.add(name="d", top=["data"], transform_param=transform or None)
    trained.layer.add(name="ip", blobs=[] if weights is None else [blob(weights)])
    Path("net.prototxt").write_text(text)
    Path("net.caffemodel").write_bytes(trained.SerializeToString())
    return run("import", "net.prototxt", "net.caffemodel", "-o", "model")


def seen(layer="f"):
    (row,) = predicted("model", "photos", "--layer", layer)
    return [float(cell) for title, cell in row.items() if title != "file"]


def assert_seen(expected, layer="f"):
    np.testing.assert_allclose(seen(layer), expected.ravel(), atol=1e-3)


def test_the_mean_file_is_taken_off_the_middle_in_bgr_and_in_the_export_too():
    bgr, mean = photo(5, 8), mean_file(3, 5, 8)
    transform = 'mean_file: "data/net/mean.binaryproto" crop_size: 3 scale: 0.5'
    assert imported(reader("Data", transform) + FLATTEN).status == 0
    expected = 0.5 * (bgr - mean)[:, 1:4, 2:5]
    assert_seen(expected)
    assert read_message("model/config.yaml").data.augment.crop_padding == 1
    assert run("export", "model", "-o", "model.onnx").status == 0
    rgb = bgr[None, ::-1].astype(np.float32)
    (found,) = onnx_session("model.onnx").run(None, {"data": rgb})
    np.testing.assert_allclose(found[0], expected.ravel(), atol=1e-3)


def test_an_image_is_resized_without_blurring_and_then_cropped():
    bgr = photo(12, 15)
    sizes = "image_data_param { new_height: 4 new_width: 5 }"
    assert imported(reader("ImageData", "crop_size: 2 mean_value: 7", sizes) + FLATTEN).status == 0
    assert_seen(bgr[:, 1::3, 1::3][:, 1:3, 1:3] - 7)


def test_with_no_size_a_file_is_cropped_as_it_is():
    bgr = photo(5, 8)
    assert imported(reader("ImageData", "crop_size: 2") + FLATTEN).status == 0
    assert_seen(bgr[:, 1:3, 3:5])
    photo(1, 8)
    assert "it is 1x8, and the net crops 2x2" in run("predict", "model", "photos").err


def test_the_size_of_a_database_s_images_is_not_guessed():
    photo(5, 8)
    assert imported(reader("Data", "crop_size: 2 force_color: true") + FLATTEN).status == 0
    assert "--input-shape" in run("predict", "model", "photos").err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "its mean_file, 'mean.binaryproto', is not there"),
        (b"\x2a\xff", "mean_file is damaged"),
        (b"", "its shape is []"),
        (blob(np.ones((3, 4, 4))).SerializeToString(), "is [3, 4, 4], and its images are [3, 2"),
    ],
)
def test_a_mean_file_that_cannot_be_applied_is_refused(content, message):
    if content is not None:
        Path("mean.binaryproto").write_bytes(content)
    sizes = "image_data_param { new_height: 2 new_width: 2 }"
    result = imported(reader("ImageData", 'mean_file: "mean.binaryproto"', sizes) + FLATTEN)
    assert result.status == 2 and message in result.err


def test_a_deploy_net_reads_files_as_it_was_trained_and_arrays_as_blobs():
    bgr, weights = photo(2, 2), np.eye(12)[[0, 11]]
    assert imported(DEPLOY + CLASSIFIER, weights, mean_value=[1, 2, 3], scale=0.5).status == 0
    assert_seen(0.5 * (bgr - [[[1]], [[2]], [[3]]]), "data")
    assert_close(oarlock.load("model").forward({"data": bgr[None]})["ip"][0], bgr.ravel()[[0, 11]])


def test_a_deploy_net_needs_the_mean_file_only_for_image_files():
    bgr = photo(2, 2)
    text, weights = DEPLOY + CLASSIFIER, np.ones((2, 12))
    assert imported(text, weights, mean_file="/data/mean.binaryproto").status == 0
    assert "mean_file 'mean.binaryproto'" in run("predict", "model", "photos").err
    mean = mean_file(3, 4, 4)
    Path("model").rename("first")
    assert imported(text, weights, mean_file="/data/mean.binaryproto").status == 0
    assert_seen(bgr - mean.mean((1, 2), keepdims=True), "data")


def test_a_deploy_net_that_scales_its_own_input_is_left_to_do_so():
    bgr = photo(2, 2)
    power = 'layer { name: "p" type: "Power" bottom: "data" top: "f" power_param { scale: 0.5 } }'
    assert imported(DEPLOY + power, scale=0.5).status == 0
    assert_seen(0.5 * bgr)


@pytest.mark.parametrize("is_deployed", [False, True])
def test_testing_and_further_training_see_caffe_s_colours(is_deployed):
    for name, colour in (("blue", (0, 0, 250)), ("red", (250, 0, 0))):
        Path("photos", name).mkdir(parents=True)
        Image.new("RGB", (3, 3), colour).save(f"photos/{name}/a.png")
    mean_file(3, 2, 2)
    inputs = reader("ImageData", 'mean_file: "mean.binaryproto"')
    if is_deployed:
        inputs = 'input: ["data", "label"] input_shape { dim: [1, 3, 2, 2] } input_shape { dim: 1 }'
    weights = 0.01 * np.repeat([[1, 0, 0], [0, 0, 1]], 4, axis=1)
    assert imported(inputs + CLASSIFIER + LOSS, weights).status == 0
    columns = (
        "data.columns=[{layer: data, type: image, column: image}, "
        "{layer: label, type: category, column: label}]"
    )
    options = "--set", columns, "--set=data.train=photos", "--set=optimizer.learning_rate=1e-6"
    result = run("train", "model/config.yaml", *options, "--num-passes=1", "--save-dir=run")
    assert result.status == 0, result.err
    assert scored("run", "photos")["accuracy"] == 1
    assert [row["prediction"] for row in predicted("run", "photos")] == ["blue", "red"]


def loaded(layers):
    Path("net.prototxt").write_text('input: "x" input_dim: [1, 1, 2, 2]' + layers)
    return oarlock.load("net.prototxt", device="reference")


def test_the_bilinear_filler_interpolates():
    network = loaded("""layer { name: "up" type: "Deconvolution" bottom: "x" top: "up"
      convolution_param { num_output: 1 kernel_size: 4 weight_filler { type: "bilinear" } } }""")
    tent = [0.25, 0.75, 0.75, 0.25]
    assert_close(network.parameters["_up.w0"].value[0, 0], np.outer(tent, tent))


def test_batch_norms_share_the_statistics_that_they_name():
    shared = 'type: "BatchNorm" bottom: "x" param { name: "m" } param { name: "v" }'
    network = loaded("".join(f'layer {{ name: "{n}" top: "{n}" {shared} }}' for n in "ab"))
    x = {"x": np.arange(8.0).reshape(2, 1, 2, 2)}
    network.forward(x, "a", train=True)
    outputs = network.forward(x, ["a", "b"])
    assert_close(outputs["a"], outputs["b"])
    assert outputs["b"].min() < 0


def test_an_accuracy_that_would_be_another_is_refused():
    accuracy = """layer { name: "a" type: "Accuracy" bottom: "ip" bottom: "label" top: "a"
      accuracy_param { ignore_label: 0 } }"""
    inputs = reader("ImageData", "crop_size: 2")
    assert "ignore_label of Accuracy" in imported(inputs + CLASSIFIER + LOSS + accuracy).err
