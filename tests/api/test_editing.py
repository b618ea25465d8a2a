import numpy as np
import pytest
from helpers import CLASSIFIER, CONFORMANCE, images, network, parse, randomise
from hypothesis import given, settings
from hypothesis import strategies as st

import oarlock
from oarlock import nn
from oarlock.model.synthetic import synthetic_batch

FEED = {"x": images(3, 1, 32, 32)}
RELU = "type: activation, active_type: relu"
LENET = [
    "name: x, type: data, shape: [1, 32, 32]",
    "name: conv1, type: exconv, num_filters: 6, conv_conf: {filter_size: 5}",
    f"name: relu1, {RELU}",
    "name: pool1, type: pool, pool_conf: {size_x: 2}",
    "name: conv2, type: exconv, num_filters: 16, conv_conf: {filter_size: 5}",
    f"name: relu2, {RELU}",
    "name: pool2, type: pool, pool_conf: {size_x: 2}",
    "name: flatten, type: flatten",
    "name: fc1, type: fc, size: 120",
    f"name: relu3, {RELU}",
    "name: fc2, type: fc, size: 84",
    f"name: relu4, {RELU}",
    "name: fc3, type: fc, size: 10",
]


def names(nodes):
    return [node.get_name() for node in nodes]


def around(graph, name):
    node = graph.get_node(name)
    return names(node.get_inputs()), names(node.get_users())


def built_by_code(graph):
    scope = {}
    exec(graph.get_code(), scope)
    return scope["network"]


def state(graph):
    wiring = [(n.get_name(), n.get_args(), names(n.get_users())) for n in graph.nodes()]
    return graph.get_config(), graph.get_reset(), wiring


def test_four_edits_of_lenet():
    net = network(*LENET)
    weights, graph = randomise(net), net.get_graph()
    before = net.forward(FEED)

    first = graph.create_node(nn.relu(), inputs=["conv1"], name=graph.unique_name("first"))
    for user in graph.get_node("conv1").get_users():
        user.set_arg(0, first.get_targets()[0])
    graph.insert(graph.after("conv1"), first)
    assert (len(graph.nodes()), around(graph, "first")) == (14, (["conv1"], ["relu1"]))
    assert around(graph, "conv1") == (["x"], ["first"])

    conv2 = graph.get_node("conv2")
    second = graph.create_node(nn.relu(name="second"), conv2.get_inputs())
    conv2.set_arg_by_node(0, second)
    with pytest.raises(oarlock.ConfigError, match="'second', which is not inserted"):
        graph.get_network()
    graph.insert(graph.before(conv2), second)
    assert (len(graph.nodes()), around(graph, "second")) == (15, (["pool1"], ["conv2"]))
    assert around(graph, "pool1") == (["relu1"], ["second"])

    graph.erase("relu1")
    assert (len(graph.nodes()), around(graph, "first")) == (14, (["conv1"], ["pool1"]))

    new = graph.replace("flatten", [nn.reshape(shape=[-1], name="row")])
    assert (len(graph.nodes()), around(graph, "row")) == (14, (["pool2"], ["fc1"]))
    assert (new.get_type(), new.get_shape(), graph.get_reset()) == ("reshape", (400,), [])

    by_hand = [*LENET[:4], RELU, *LENET[4:7], "type: reshape, shape: [400]", *LENET[8:]]
    expected = graph.get_network().forward(FEED)
    for other in (network(*by_hand), built_by_code(graph), oarlock.load(graph.get_config())):
        for name, value in weights.items():
            other.parameters[name].set_value(value)
        np.testing.assert_equal(other.forward(FEED), expected)
    np.testing.assert_equal(net.forward(FEED), before)


def test_shapes_are_inferred_again_and_only_what_must_be_is_reset(caplog):
    net = network(*LENET)
    weights, graph = randomise(net), net.get_graph()
    wider = nn.exconv(name="conv1", num_filters=8, filter_size=5, bias=nn.Constant(3))
    graph.replace("conv1", [wider, nn.batch_norm(name="norm")])
    reset = graph.get_reset()
    assert [n for n in reset if "norm" not in n] == ["_conv1.w0", "_conv1.wbias", "_conv2.w0"]
    edited = graph.get_network()
    assert "start afresh: _conv1.w0" in caplog.text
    assert edited.parameters["_conv1.wbias"].value.tolist() == [3] * 8
    for name in edited.parameters.keys() - reset:
        np.testing.assert_equal(edited.parameters[name].value, weights[name])


def test_an_input_can_be_pointed_at_a_name_before_its_node_is_made():
    graph = network(*LENET).get_graph()
    name = graph.unique_name("conv1")
    graph.get_node("relu1").set_arg(0, name)
    graph.insert(graph.after("conv1"), nn.tanh(name=name))
    assert around(graph, "conv1_2") == (["conv1"], ["relu1"])


def test_an_erased_node_can_go_back_with_its_weights():
    graph = network(*LENET).get_graph()
    before, node = state(graph), graph.get_node("fc2")
    graph.erase(node)
    assert graph.get_reset() == ["_fc3.w0"] and node.get_users() == []
    graph.insert(graph.after("relu3"), node, rewire=True)
    assert state(graph) == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda g: g.get_node("conv").set_arg(0, "pool"), "form a cycle"),
        (lambda g: g.get_node("conv").set_arg(0, "nowhere"), "'nowhere' is not a layer"),
        (lambda g: g.get_node("conv").set_arg(1, "x"), "has no input 1"),
        (lambda g: g.erase("x"), "it has 0 inputs"),
        (lambda g: g.erase("out"), "cannot erase 'out': layer 'cost'"),
        (lambda g: g.erase("con"), "Did you mean 'conv'"),
        (lambda g: g.insert(g.after("pool"), nn.pool(size_x=3)), "does not fit"),
        (lambda g: g.insert(g.after("x"), g.get_node("pool")), "in the graph already"),
        (lambda g: g.insert(g.before("x"), nn.relu(), rewire=True), "it has no input"),
        (lambda g: g.insert(g.after("x"), {"type": "fcc"}), "Did you mean 'fc'"),
        (lambda g: g.replace("pool", []), "one or more"),
    ],
)
def test_a_refused_edit_changes_nothing(edit, message):
    graph = oarlock.load(parse(CLASSIFIER)).get_graph()
    before = state(graph)
    with pytest.raises(oarlock.ConfigError, match=message):
        edit(graph)
    assert state(graph) == before


def test_cutting_freezing_and_resizing():
    graph = oarlock.load(parse(CLASSIFIER)).get_graph()
    graph.freeze("conv")
    graph.resize_head(5)
    assert (graph.get_node("out").get_shape(), graph.get_reset()) == (
        (5,),
        ["_out.w0", "_out.wbias"],
    )
    net = graph.get_network()
    before = {name: each.value for name, each in net.parameters.items()}
    oarlock.Trainer(net).step({"x": images(2, 2, 6, 7), "label": [4, 0]})
    moved = [name for name, value in before.items() if (net.parameters[name].value != value).any()]
    assert moved == ["_out.w0", "_out.wbias"]
    graph.erase("cost")
    assert names(graph.nodes()) == ["x", "conv", "pool", "out"]
    graph.cut("conv")
    assert list(graph.get_network().forward({"x": images(1, 2, 6, 7)})) == ["conv"]


def recorded_models():
    files = sorted(CONFORMANCE.glob("*/*/model.*"))
    return [file for file in files if file.suffix in (".yaml", ".protostr", ".prototxt")]


@pytest.mark.parametrize("file", recorded_models(), ids=lambda file: file.parent.name)
def test_the_code_of_any_model_builds_the_same_config(file):
    net = oarlock.load(file, device="reference")
    rebuilt, original = built_by_code(net.get_graph()).get_config(), net.get_config()
    assert {each.name: each for each in rebuilt.layers} == {e.name: e for e in original.layers}
    assert rebuilt.parameters == original.parameters
    assert rebuilt.output_layer_names == original.output_layer_names


def test_sizes_that_a_config_only_repeats_do_not_stand_in_the_way():
    conf = "filter_size: 3, channels: 2, filter_channels: 2, img_size: 8, output_x: 6"
    graph = network(
        "name: x, type: data, shape: [2, 8, 8]",
        f"name: c, type: exconv, num_filters: 3, size: 108, conv_conf: {{{conf}}}",
        "name: y, type: fc, size: 2",
        rest="parameters: [{name: _y.w0, size: 216, learning_rate: 2}]",
    ).get_graph()
    graph.insert(graph.after("x"), nn.exconv(num_filters=5, filter_size=3), rewire=True)
    assert graph.get_node("c").get_shape() == (3, 4, 4)
    assert graph.get_config().parameters[0].learning_rate == 2


NEW = [
    {"type": "activation", "active_type": "tanh"},
    {"type": "fc", "size": 3, "active_type": "softmax"},
    {"type": "fc", "size": 4, "name": "out"},
    {"type": "exconv", "num_filters": 2, "conv_conf": {"filter_size": 3}},
    {"type": "pool", "pool_conf": {"size_x": 2}},
    {"type": "batch_norm"},
    {"type": "flatten"},
    {"type": "addto", "inputs": ["conv", "conv"]},
    {"type": "concat", "inputs": ["x", "pool"]},
    {"type": "data", "size": 2},
]
EDITS = {
    "after": lambda g, a, b, new: g.insert(g.after(a), new[0], rewire=True),
    "before": lambda g, a, b, new: g.insert(g.before(a), new[0], rewire=True),
    "branch": lambda g, a, b, new: g.insert(g.after(a), new[0]),
    "erase": lambda g, a, b, new: g.erase(a),
    "replace": lambda g, a, b, new: g.replace(a, new),
    "point": lambda g, a, b, new: a.set_arg_by_node(0, b),
    "freeze": lambda g, a, b, new: g.freeze(a),
    "resize": lambda g, a, b, new: g.resize_head(len(new) + 1),
    "cut": lambda g, a, b, new: g.cut(a),
}


@settings(max_examples=150)
@given(st.data())
def test_a_random_edit_gives_a_graph_that_runs_or_changes_nothing(data):
    graph = oarlock.load(parse(CLASSIFIER), device="reference").get_graph()
    for verb in data.draw(st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=6)):
        before, nodes = state(graph), graph.nodes()
        a, b = (nodes[data.draw(st.integers(0, len(nodes) - 1))] for _ in "ab")
        try:
            EDITS[verb](
                graph, a, b, data.draw(st.lists(st.sampled_from(NEW), min_size=1, max_size=3))
            )
        except oarlock.ConfigError:
            assert state(graph) == before
            continue
        net = graph.get_network()
        feed = synthetic_batch(net._graph, 2, np.random.default_rng(0))
        found = net.forward(feed, names(graph.nodes()))
        assert all(found[n.get_name()].shape[1:] == n.get_shape() for n in graph.nodes())
        assert built_by_code(graph).parameters.keys() == net.parameters.keys()


def small():
    """Its outputs are written out."""
    hidden = nn.fc(nn.data("x", size=3), size=4, name="hidden")
    out = nn.fc(hidden, size=2, name="out", weight=nn.Constant(0))
    return nn.build(hidden, nn.square_error(out, nn.data("y"), name="cost")).get_graph()


def test_the_outputs_follow_the_costs():
    graph = small()
    graph.insert(graph.after("hidden"), nn.sum_cost(name="penalty"))
    graph.erase("cost")
    assert graph.get_config().output_layer_names == ["hidden", "out", "penalty"]


def test_a_moved_node_reads_its_new_neighbour_and_keeps_its_settings():
    graph = small()
    node = graph.insert(graph.after("hidden"), nn.Sequential(nn.relu(), nn.prelu()), rewire=True)
    graph.freeze(node)
    graph.erase(node)
    graph.insert(graph.after("x"), node, rewire=True)
    assert around(graph, "prelu1") == (["x"], ["hidden"])
    assert graph.get_network()._graph.frozen_parameters() == ["_prelu1.w0"]


def test_a_new_layer_inherits_no_settings_and_a_new_head_learns():
    graph = small()
    graph.freeze("hidden", "out")
    graph.replace("hidden", nn.fc(size=5, name="hidden"))
    graph.resize_head(3)
    assert graph.get_network()._graph.frozen_parameters() == []
    graph.replace("out", nn.fc(size=3, name="out"))
    assert graph.get_network().parameters["_out.w0"].value.all()


def test_replacing_one_call_of_a_shared_layer_leaves_the_other_alone():
    layer, x = nn.fc(size=3, name="f"), nn.data("x", size=3)
    net, feed = nn.build(layer(x) + layer(x)), {"x": images(2, 3)}
    graph = net.get_graph()
    graph.replace("f", nn.fc(size=3, name="f", weight=nn.Constant(0)))
    found = graph.get_network().forward(feed, ["f", "f_2"])
    assert not found["f"].any()
    np.testing.assert_equal(found["f_2"], net.forward(feed, "f_2")["f_2"])


def test_a_crf_hands_its_weights_to_its_decoder_and_an_lstm_its_state_to_the_next():
    rnn = nn.lstm(nn.data("x", size=3), size=2, name="rnn")
    graph = nn.build(nn.crf(rnn["state"], nn.data("tags"), name="crf")).get_graph()
    graph.insert(graph.after("rnn"), {"type": "crf_decoding", "parameter_prefix": "crf"})
    graph.erase("crf")
    assert graph.get_reset() == []
    graph.get_node("crf_decoding1").set_arg(0, "rnn:state")
    graph.replace("rnn", nn.lstm(size=2))
    assert graph.get_node("crf_decoding1").get_args() == ["lstm1:state"]
