"""PaddlePaddle v1 defaults that the recorded cases do not reach."""

import pytest
from helpers import model

import oarlock
from oarlock.model.resolved import prepare
from oarlock.proto.config import open_config

IMAGE = "name: x, type: data, size: 50, height: 5, width: 5"


def legacy(*layers, rest=""):
    return prepare(open_config(model(*layers, rest=f"sub_models: [{{name: root}}]\n{rest}")))


def test_a_bias_is_there_only_if_it_is_named_and_is_not_shared_by_default():
    conv = "type: exconv, inputs: x, num_filters: 3, conv_conf: {filter_size: 2}"
    resolved = legacy(IMAGE, f"name: a, {conv}", f"name: b, {conv}, bias_parameter_name: bias")
    shapes = {name: each.spec.shape for name, each in resolved.graph.parameters.items()}
    assert shapes == {"_a.w0": (3, 2, 2, 2), "_b.w0": (3, 2, 2, 2), "bias": (3, 4, 4)}


@pytest.mark.parametrize(
    ("conf", "size"),
    [
        ("size_x: 2, stride: 2", 3),
        ("size_x: 2, stride: 2, output_x: 3", 3),
        ("size_x: 2, stride: 2, output_x: 2", 2),
        ("size_x: 2, stride: 2, padding: 1", 4),
        ("size_x: 2", 4),
    ],
)
def test_pooling_rounds_up_unless_the_parser_rounded_down(conf, size):
    pool = f"type: pool, active_type: relu, inputs: [{{pool_conf: {{img_size: 5, {conf}}}}}]"
    node = legacy(IMAGE, pool).graph.nodes()[-1]
    assert (node.spec.shape, node.activation) == ((2, size, size), None)


def test_the_last_input_s_caffe_mode_applies_to_all():
    one = "{input_layer_name: x, conv_conf: {filter_size: 2, stride: 2, caffe_mode: %s}}"
    conv = f"type: exconv, num_filters: 1, inputs: [{one % 'true'}, {one % 'false'}]"
    assert legacy(IMAGE, conv).graph.nodes()[-1].spec.shape == (1, 3, 3)


def test_a_label_of_size_one_and_a_decay_for_the_summed_cost():
    resolved = legacy(
        IMAGE,
        "name: p, type: fc, size: 4, active_type: softmax",
        "name: label, type: data, size: 1",
        "type: multi-class-cross-entropy, inputs: [p, label]",
        rest="parameters: [{name: _p.w0, decay_rate: 0.064}]",
    )
    assert resolved.graph.data["label"].size == 4
    assert resolved.config.model.parameters[0].decay_rate == pytest.approx(0.001)
    assert prepare(open_config(resolved.config)).config == resolved.config  # translated once only


def test_what_would_change_the_result_is_refused_by_name():
    with pytest.raises(oarlock.ConfigError, match="the field user_arg of fc"):
        legacy(IMAGE, "type: fc, size: 4, user_arg: own")


def test_a_target_is_compared_as_a_flat_row():
    conv = "name: y, type: exconv, num_filters: 4, conv_conf: {filter_size: 4}"
    target = "name: t, type: data, size: 16, height: 4, width: 4"
    resolved = legacy(IMAGE, conv, target, "type: square_error, inputs: [y, t]")
    assert resolved.graph.get_node("t").spec.shape == (16,)


@pytest.mark.parametrize(("height", "width", "flattened"), [(2, 8, True), (4, 4, False)])
def test_after_addto_an_image_is_taken_for_a_square(height, width, flattened):
    resolved = legacy(
        f"name: x, type: data, size: 16, height: {height}, width: {width}",
        "name: sum, type: addto, inputs: [x, x]",
        "type: pool, inputs: [{pool_conf: {channels: 1, img_size: 4, size_x: 2, stride: 2}}]",
    )
    assert resolved.graph.nodes()[-1].spec.shape == (1, 2, 2)
    assert any(node.config.type == "flatten" for node in resolved.graph.nodes()) == flattened


def test_a_softmax_and_a_label_cover_a_whole_image():
    conv = "name: p, type: exconv, size: 48, num_filters: 3, conv_conf: {filter_size: 2}"
    cost = "type: multi-class-cross-entropy, inputs: [p, label]"
    graph = legacy(
        IMAGE, f"{conv}, active_type: softmax", "name: label, type: data, size: 1", cost
    ).graph
    assert (graph.get_node("p").activation, str(graph.data["label"])) == ("flat_softmax", "id < 48")


ROWS = "name: x, type: data, size: 6"


def test_a_print_is_left_out_with_a_warning(caplog):
    graph = legacy(ROWS, "name: shown, type: print", "type: fc, size: 2, inputs: x").graph
    assert [node.config.type for node in graph.nodes()] == ["data", "fc"]
    assert "the print layer 'shown' is left out" in caplog.text


@pytest.mark.parametrize(
    ("cost", "size", "width"),
    [
        ("square_error", 3, 3),
        ("multi-class-cross-entropy", 2, 2),
        ("multi-class-cross-entropy", 1, 7),
    ],
)
def test_a_selection_is_as_wide_as_what_a_cost_compares_it_with(cost, size, width):
    selective = "type: selective_fc, size: 7, inputs: [x, selection], active_type: softmax"
    graph = legacy(
        ROWS,
        "name: selection, type: data, size: 7",
        f"name: unread, {selective}, selective_fc_full_mul_ratio: 0.5",
        f"name: y, {selective}",
        f"name: target, type: data, size: {size}",
        f"type: {cost}, inputs: [y, target]",
    ).graph
    assert [graph.values[name].size for name in ("unread", "y", "target")] == [width] * 3


def test_with_no_selection_a_selective_fc_is_a_transposed_fc():
    graph = legacy(ROWS, "name: y, type: selective_fc, size: 2, has_selected_colums: false").graph
    assert {name: each.spec.shape for name, each in graph.parameters.items()} == {"_y.w0": (2, 6)}


@pytest.mark.parametrize(
    ("readers", "width"),
    [
        (["type: resize, size: 2, inputs: t"], 1),
        (["type: fc, size: 2, inputs: t"], 6),
        (["name: target, type: data, size: 4", "type: square_error, inputs: [t, target]"], 4),
    ],
)
def test_the_readers_of_a_trans_say_how_many_rows_a_batch_has(readers, width):
    graph = legacy(ROWS, "name: t, type: trans, size: 6, inputs: x", *readers).graph
    assert graph.values["t"].size == width


def test_a_trans_of_a_trans_is_the_original():
    twice = "name: t, type: trans, size: 6, inputs: x", "name: u, type: trans, size: 6, inputs: t"
    net = oarlock.load(model(ROWS, *twice, rest="sub_models: [{name: root}]"))
    rows = [[*range(6)], [*range(6, 12)]]
    assert net.forward({"x": rows}, "u")["u"].tolist() == rows


def test_ids_are_counted_by_their_readers_and_an_nce_finds_its_row_weight():
    weighted = "{input_layer_name: y, input_parameter_name: %s}"
    graph = legacy(
        ROWS,
        *(f"name: {name}, type: data, size: 1" for name in ("index", "label", "weight")),
        "name: y, type: multiplex, inputs: [index, x, x, x]",
        f"type: nce, num_classes: 9, inputs: [{weighted % 'a'}, {weighted % 'b'}, label, weight]",
    ).graph
    assert [str(graph.data[name]) for name in ("index", "label")] == ["id < 3", "id < 9"]
    assert graph.data["weight"].row_weights and list(graph.parameters) == ["a", "b"]


def test_a_label_cannot_be_both_ids_and_numbers():
    costs = (
        f"type: {kind}, inputs: [x, label]"
        for kind in ("multi-class-cross-entropy", "square_error")
    )
    with pytest.raises(oarlock.ConfigError, match="'label' as both a cross-entropy's class ids"):
        legacy(ROWS, "name: label, type: data, size: 1", *costs)
