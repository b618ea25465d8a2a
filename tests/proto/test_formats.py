import csv
from pathlib import Path

import pytest
from google.protobuf.descriptor import FieldDescriptor
from helpers import CLASSIFIER, CONFORMANCE, ROOT, parse
from hypothesis import given, settings
from hypothesis import strategies as st

import oarlock
from oarlock.proto import ModelConfig, TrainerConfig, model_config_pb2, read_message, write_message
from oarlock.proto.schema import is_repeated

SUFFIXES = [".yaml", ".pbtxt", ".bin"]
LEGACY_FIELDS = ROOT.parent / "shared" / "legacy-fields.tsv"
LEGACY_MODELS = ROOT.parent / "shared" / "conformance" / "legacy-models"
# What PaddlePaddle's schema gained after that table, up to 0.11: the first new number of each
# message, and the names that follow from it.
LATER_FIELDS = {
    "ClipConfig": (1, "min max"),
    "ConvConfig": (15, "dilation dilation_y filter_size_z padding_z stride_z output_z img_size_z"),
    "DetectionOutputConfig": (
        1,
        "num_classes nms_threshold nms_top_k background_id input_num keep_top_k "
        "confidence_threshold height width",
    ),
    "EvaluatorConfig": (14, "overlap_threshold background_id evaluate_difficult ap_type"),
    "ImageConfig": (10, "img_size_z"),
    "LayerConfig": (54, "axis offset shape delta depth reshape_conf epsilon factor_size"),
    "LayerInputConfig": (
        16,
        "multibox_loss_conf detection_output_conf clip_conf scale_sub_region_conf roi_pool_conf",
    ),
    "MultiBoxLossConfig": (
        1,
        "num_classes overlap_threshold neg_pos_ratio neg_overlap background_id input_num "
        "height width",
    ),
    "PoolConfig": (14, "size_z stride_z output_z img_size_z padding_z exclude_mode"),
    "ProjectionConfig": (13, "slices"),
    "ROIPoolConfig": (1, "pooled_width pooled_height spatial_scale height width"),
    "ReshapeConfig": (1, "height_axis width_axis"),
    "ScaleSubRegionConfig": (1, "image_conf value"),
    "SliceConfig": (1, "start end"),
}
AWKWARD_TEXT = [
    "",
    "no",
    "null",
    "~",
    "2007",
    "1e-3",
    "a: b",
    "#x",
    " pad ",
    "layers {",
    "é\n\"'\\",
]


def values(field):
    if field.message_type:
        return fields_of(field.message_type)
    return {
        FieldDescriptor.CPPTYPE_STRING: st.sampled_from(AWKWARD_TEXT)
        | st.text(max_size=8).filter(lambda text: "$" not in text),
        FieldDescriptor.CPPTYPE_BOOL: st.booleans(),
        FieldDescriptor.CPPTYPE_DOUBLE: st.floats(allow_nan=False),
        FieldDescriptor.CPPTYPE_FLOAT: st.floats(allow_nan=False, width=32),
        FieldDescriptor.CPPTYPE_INT32: st.integers(-(2**31), 2**31 - 1),
        FieldDescriptor.CPPTYPE_INT64: st.integers(-(2**63), 2**63 - 1),
        FieldDescriptor.CPPTYPE_UINT32: st.integers(0, 2**32 - 1),
        FieldDescriptor.CPPTYPE_UINT64: st.integers(0, 2**64 - 1),
    }[field.cpp_type]


def fields_of(descriptor):
    choices = {
        field.name: st.lists(values(field), max_size=2) if is_repeated(field) else values(field)
        for field in descriptor.fields
        if field.name not in ("args", "templates", "label_map", "options")  # these must hold YAML
    }
    return st.fixed_dictionaries({}, optional=choices)


def assert_survives(message):
    for suffix in SUFFIXES:
        write_message(message, f"copy{suffix}")
        assert read_message(f"copy{suffix}") == message, suffix


@settings(max_examples=60)
@given(fields_of(TrainerConfig.DESCRIPTOR))
def test_any_config_survives_each_format(fields):
    config = TrainerConfig(**fields)
    config.training.SetInParent()
    assert_survives(config)


def test_recorded_models_survive_each_format():
    for file in CONFORMANCE.rglob("model.protostr"):
        assert_survives(read_message(file))
    lenet = CONFORMANCE / "legacy" / "net_lenet"
    assert read_message(lenet / "model.bin").layers == read_message(lenet / "model.protostr").layers


@pytest.mark.skipif(
    not LEGACY_MODELS.exists(), reason="the full-size configs are not in the project"
)
def test_full_size_legacy_models_survive_each_format():
    files = sorted(LEGACY_MODELS.glob("*.protostr"))
    assert files
    for file in files:
        assert_survives(read_message(file))


@pytest.mark.skipif(not LEGACY_FIELDS.exists(), reason="the table of fields is not in the project")
def test_legacy_fields_keep_their_names_and_numbers_and_ours_start_at_1000():
    with LEGACY_FIELDS.open() as file:
        legacy = {
            (row["message"], row["field"], int(row["number"]))
            for row in csv.DictReader(file, delimiter="\t")
            if row["file"] in ("ModelConfig.proto", "ParameterConfig.proto") and row["label"] != "-"
        }
    later = {
        (message, name, number)
        for message, (first, names) in LATER_FIELDS.items()
        for number, name in enumerate(names.split(), first)
    }
    ours = {
        (message.name, field.name.removeprefix("paddle_"), field.number)
        for message in model_config_pb2.DESCRIPTOR.message_types_by_name.values()
        for field in message.fields
        if field.number < 1000
    }
    assert ours == legacy | later


def test_a_bare_binary_model_gets_the_type_that_tells_it_apart():
    write_message(ModelConfig(layers=[{"type": "data"}]), "bare.bin")
    assert read_message("bare.bin") == ModelConfig(type="nn", layers=[{"type": "data"}])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_format_is_told_by_the_content(suffix):
    write_message(parse(CLASSIFIER), f"net{suffix}")
    assert read_message(Path(f"net{suffix}").rename("net.conf")) == parse(CLASSIFIER)


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_however_it_was_saved(suffix, newline, encoding):
    config, path = parse(CLASSIFIER), Path(f"net{suffix}")
    write_message(config, path)
    text = "# café\n" + path.read_text().replace("train.npz", "données.npz")
    path.write_text(text, encoding, newline=newline)
    config.data.train = "données.npz"
    assert read_message(path) == config


def test_the_schema_decides_what_a_scalar_is():
    config = parse(
        "model: {layers: [{name: no, size: 1e3}, {name: 2007, inputs: [on, 010], bias: off}]}\n"
        "optimizer: {learning_rate: 1e-3, momentum: .5}\n"
        "training: {batch_size: 010, seed: 1_000, num_passes: }"
    )
    first, second = config.model.layers
    assert (first.name, first.size, second.name, second.bias) == ("no", 1000, "2007", False)
    assert [each.input_layer_name for each in second.inputs] == ["on", "010"]
    assert (config.optimizer.learning_rate, config.optimizer.momentum) == (0.001, 0.5)
    assert (config.training.batch_size, config.training.seed) == (10, 1000)
    assert not config.training.HasField("num_passes")


def test_anchors_and_merges():
    layers = parse("layers: [&a {type: fc, size: 3}, *a, {<<: *a, size: 4}]").layers
    assert [(layer.type, layer.size) for layer in layers] == [("fc", 3), ("fc", 3), ("fc", 4)]


def test_camel_case_in_both_text_formats():
    Path("a.yaml").write_text(
        "layers: [{numFilters: 2, convConf: {caffeMode: false, filterSizeY: 3}}]"
    )
    Path("a.pbtxt").write_text(
        "layers { numFilters: 2 convConf { caffeMode: false filterSizeY: 3 } }"
    )
    conf = {"caffe_mode": False, "filter_size_y": 3}
    expected = ModelConfig(layers=[{"num_filters": 2, "conv_conf": conf}])
    assert read_message("a.yaml") == read_message("a.pbtxt") == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", b"", "a.yaml: the config is empty"),
        ("a.yaml", b"- 1", "a.yaml:1: a config takes `key: value` pairs, not a list"),
        ("a.yaml", b"model:\n\tlayers: []", "a.yaml:2: not valid YAML.*Indent with spaces"),
        ("a.yaml", b"model:\n  layers:\n  - {type: fc\n  - {}", "a.yaml:4: not valid YAML.*line 3"),
        ("a.yaml", b"[" * 5000, "nested too deeply"),
        ("a.yaml", b"model: &a {<<: *a}", "merges itself"),
        ("a.yaml", b"\x89PNG\x00\x01\x02", "not a config"),
        ("a.yaml", b"model: !!python/object/apply:print [1]", "model takes `key: value` pairs"),
        ("a.pbtxt", b'layers {\n name: "a"\n sise: 3 }', "a.pbtxt:3: layer 'a': .*mean 'size'"),
        ("a.pbtxt", b"layers {\n size: 1\n size: 2 }", "a.pbtxt:3: .*multiple"),
        ("a.pbtxt", b"layers {\n size: -1 }", "a.pbtxt:2: not valid protobuf text"),
        ("a.bin", b"\x0a\x02nn\x12\x7f\x0a", "damaged or cut short"),
        ("a.bin", b"\x0a\x02nn\x12\x03\x0a\x01\xff", "damaged or cut short"),
        ("a.bin", b"\x0a\x02nn\xf8\x07\x01", "fields that this version does not know"),
        ("a.bin", b"\x12\x00\x01", 'starts with its type, "nn"'),
        ("a.py", b"print(1)", "never run as code"),
    ],
)
def test_files_that_are_not_configs(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(oarlock.ConfigError, match=message):
        read_message(name)
