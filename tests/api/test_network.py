import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import CLASSIFIER, DEVICES, assert_close, classifier_data, graph, network, parse

import oarlock

TWO_COSTS = (
    "name: x, type: data, size: 2",
    "name: y, type: fc, size: 2",
    "name: a, type: square_error, inputs: [y, x], coeff: 3",
    "name: b, type: square_error, inputs: [x, y]",
)


@pytest.fixture(params=DEVICES)
def net(request):
    return oarlock.load(parse(CLASSIFIER), device=request.param)


def test_default_names_and_inputs_and_any_order():
    model = graph(
        "type: fc, size: 2, inputs: fc1",
        "type: data, size: 3",
        "name: fc1, type: fc, size: 4",
    )
    assert [(node.name, node.inputs) for node in model.nodes()] == [
        ("data1", []),
        ("fc1", ["data1"]),
        ("fc2", ["fc1"]),
    ]


@pytest.mark.parametrize(
    ("extra", "rest", "objective"),
    [
        ([], "", {"a": 3, "b": 1}),
        ([], "output_layer_names: [y, a]", {"a": 3}),
        ([], "output_layer_names: [y]", {"a": 3, "b": 1}),
        (["name: c, type: fc, size: 1"], "", {"a": 3, "c": 1}),
    ],
)
def test_the_objective(extra, rest, objective):
    assert graph(*TWO_COSTS, *extra, rest=rest).objective == objective


def test_only_the_needed_data_is_fed_and_images_may_be_flat(net):
    feed = classifier_data(5)
    outputs = net.forward({"x": feed["x"].reshape(5, -1)}, fetch=["conv", "out", "x"])
    assert [value.shape for value in outputs.values()] == [(5, 4, 4, 5), (5, 3), (5, 2, 6, 7)]
    assert_close(outputs["x"], feed["x"])
    assert_close(net.forward({"x": feed["x"]})["out"], outputs["out"])
    assert list(net.forward(feed)) == ["cost"]


def test_results_and_parameters_are_the_caller_s_to_keep(net):
    weight = net.parameters["_conv.w0"]
    first, before = net.forward(classifier_data(4), "conv")["conv"], weight.value
    kept = first.copy()
    weight.set_value(2 * before)
    assert_close(net.forward(classifier_data(4), "conv")["conv"], 2 * kept)
    assert_close(first, kept)
    assert_close(weight.value, 2 * before)
    for array in (weight.value, weight.grad):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0


def test_plans_of_any_size_and_kind_share_their_memory_without_harm(net):
    feed, names = classifier_data(40), ["conv", "pool", "out", "cost"]
    expected = net.forward(feed, names, train=True)
    rng = np.random.default_rng(0)
    for _ in range(60):
        rows, train = rng.integers(1, 7) ** 2, bool(rng.integers(2))
        fetch = rng.choice(names, rng.integers(1, 3)).tolist()
        part = {name: array[:rows] for name, array in feed.items()}
        for name, value in net.forward(part, fetch, train).items():
            assert_close(value, expected[name][:rows])
        if train:
            assert net.backward() == pytest.approx(expected["cost"][:rows].sum(), rel=1e-5)


def test_backward_sets_the_summed_gradient_and_does_not_add_up(net):
    feed, weight, singles = classifier_data(3), net.parameters["_conv.w0"], 0
    for row in range(3):
        net.forward({name: array[row : row + 1] for name, array in feed.items()}, train=True)
        net.backward()
        singles += weight.grad
    net.forward(feed, train=True)
    assert net.backward() == net.backward()
    assert_close(weight.grad, singles)


def test_backward_says_what_it_lacks(net):
    feed = classifier_data(2)
    net.forward(feed)
    with pytest.raises(oarlock.Error, match="must follow forward"):
        net.backward()
    net.forward(feed, train=True)
    net.parameters["_out.wbias"].set_value([1, 2, 3])
    with pytest.raises(oarlock.Error, match="on the same weights"):
        net.backward()
    net.forward({"x": feed["x"]}, ["out"], train=True)
    with pytest.raises(oarlock.Error, match="Feed label"):
        net.backward()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": [0, 3]}, "row 1 has the label 3"),
        ({"label": [-1, 0]}, "row 0 has the label -1"),
        ({"label": [0, 2**32]}, "row 1 has the label 4294967296"),
        ({"label": [0.5, 1]}, "row 0 has the label 0.5"),
        ({"label": [np.nan, 1]}, "row 0 has the label nan"),
        ({"label": np.eye(3)[:2]}, "one-hot"),
        ({"label": [0, 1, 2]}, "has 2 rows, but 'label' has 3"),
        ({"label": ["a", "b"]}, "takes numbers"),
        ({"x": np.ones((2, 6, 7, 2))}, "channels first"),
        ({"x": np.ones((2, 2, 7, 6))}, r"takes \[N, 2, 6, 7\]"),
        ({"x": np.ones((2, 83))}, r"takes \[N, 2, 6, 7\]"),
        ({"x": np.ones((2, 6, 7))}, "axis in front"),
        ({"x": np.ones((0, 84))}, "no rows"),
        ({"x": [[1, 2], [3]]}, "differ in length"),
        ({"x": None}, "takes numbers"),
        ({"lable": [0, 1]}, "Did you mean 'label'"),
    ],
)
def test_a_bad_feed_never_reaches_a_kernel(change, message):
    with pytest.raises(oarlock.DataError, match=message):
        oarlock.load(parse(CLASSIFIER)).forward(classifier_data(2) | change)


def test_other_mistakes_in_a_call(net):
    with pytest.raises(oarlock.Error, match="Did you mean 'conv'"):
        net.forward(classifier_data(2), ["cnov"])
    with pytest.raises(oarlock.Error, match="nothing for the data layer 'x'"):
        net.forward({})
    with pytest.raises(oarlock.Error, match="a feed maps data layers"):
        net.forward(np.ones((2, 84)))
    with pytest.raises(oarlock.Error, match=r"Did you mean '_out\.w0'"):
        net.parameters["out.w0"]
    with pytest.raises(oarlock.Error, match="Transpose it"):
        net.parameters["_out.w0"].set_value(np.ones((3, 16)))


def test_any_memory_order_and_number_type_can_be_fed(net):
    x = np.random.default_rng(0).integers(256, size=(3, 2, 6, 7))
    expected = net.forward({"x": x / 255})["out"]
    for fed in (np.asfortranarray(x / 255), (x / 255).astype(">f8"), x.astype(np.uint8)):
        assert_close(net.forward({"x": fed})["out"], expected)


def test_sequences_keep_their_lengths(net):
    x = classifier_data(5)["x"]
    out = net.forward({"x": oarlock.Ragged(x, [2, 0, 3])})["out"]
    assert out.lengths.tolist() == [2, 0, 3]
    assert_close(out.values, net.forward({"x": x})["out"])
    with pytest.raises(oarlock.DataError, match="add up to 4, but there are 5"):
        oarlock.Ragged(x, [2, 2])
    with pytest.raises(oarlock.DataError, match="sequence 1 has length -1"):
        oarlock.Ragged(x, [6, -1])


def test_two_threads_can_predict_with_one_network(net):
    feeds = [classifier_data(8, seed) for seed in range(40)]
    expected = [net.forward(feed)["cost"] for feed in feeds]
    with ThreadPoolExecutor(2) as pool:
        assert_close([result["cost"] for result in pool.map(net.forward, feeds)], expected)


def test_initialisers_from_the_config():
    entries = (
        "{name: _y.w0, initial_mean: 5, initial_std: 1, initial_strategy: 1}, "
        "{name: _y.wbias, initial_mean: 2}"
    )
    net = network(
        "type: data, size: 50", "name: y, type: fc, size: 40", rest=f"parameters: [{entries}]"
    )
    w = net.parameters["_y.w0"].value
    assert 4 <= w.min() < 4.05 and 5.95 < w.max() <= 6
    assert (net.parameters["_y.wbias"].value == 2).all()


def test_batches_that_keep_growing_do_not_pile_up_memory():
    net, feed = oarlock.load(parse(CLASSIFIER), device="reference"), classifier_data(600)

    def memory_after(row_counts):
        for rows in row_counts:
            net.forward({"x": feed["x"][:rows]})
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        net.forward({name: array[:500] for name, array in feed.items()})
        early, late = memory_after([501]), memory_after(range(502, 600))
    finally:
        tracemalloc.stop()
    assert late < 4 * early


def test_the_default_fetch_finds_the_prediction_on_either_side_of_a_cost():
    net = network(
        *TWO_COSTS[:2], "name: t, type: data, size: 2", "type: square_error, inputs: [t, y]"
    )
    assert list(net.forward({"x": [[1, 2]]})) == ["y"]


def test_a_flat_layer_that_is_read_as_an_image_is_fed_as_one():
    net = network(
        "name: x, type: data, size: 48", "type: pool, pool_conf: {channels: 3, size_x: 2}"
    )
    with pytest.raises(oarlock.DataError, match="channels first"):
        net.forward({"x": np.ones((2, 4, 4, 3))})
