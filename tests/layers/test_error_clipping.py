import numpy as np
import pytest
from device_checks import batch_for, check_backward, check_replays, with_cost
from helpers import (
    DEVICES,
    after_conv,
    after_fc,
    assert_close,
    assert_export_is_checked,
    graph,
    network,
    run,
)
from remote_kernels import RemoteKernels

import oarlock
from oarlock.kernels.cpu import CpuKernels

CLIPPED = "type: fc, size: 3, active_type: tanh, error_clipping_threshold: 0.01"


@pytest.mark.parametrize("device", DEVICES)
def test_the_sum_of_the_readers_gradients_is_clamped_before_the_activation(device):
    net = network(
        "name: x, type: data, size: 1",
        "name: h, type: fc, size: 3, bias: false, active_type: square, error_clipping_threshold: 3",
        "name: factors, type: data, size: 3",
        "name: scaled, type: elementwise_mul, inputs: [h, factors]",
        "type: addto, inputs: [h, scaled]",
        "type: sum_cost",
        device=device,
    )
    net.parameters["_h.w0"].set_value([[5, 5, 5]])
    net.forward({"x": [[1]], "factors": [[2.5, 1, -9]]}, train=True)
    assert net.backward() == pytest.approx(25 * (3.5 + 2 - 8))
    assert_close(net.parameters["_h.w0"].grad, [[30, 20, -30]])


@pytest.mark.parametrize(
    "layers", [after_fc(CLIPPED), after_conv("type: addto, error_clipping_threshold: 0.01")]
)
def test_it_runs_on_a_device_and_the_gradient_check_sets_it_aside(layers):
    check_replays(with_cost(layers), RemoteKernels())
    check_backward(with_cost(layers), CpuKernels(2))


def test_it_changes_no_output_and_exports():
    nets = [
        network(*after_fc(f"name: y, {each}")) for each in (CLIPPED, CLIPPED.rpartition(",")[0])
    ]
    feed = batch_for(graph(*after_fc(CLIPPED)))
    np.testing.assert_equal(*(net.forward(feed)["y"].values for net in nets))
    oarlock.save(nets[0], "model.safetensors")
    assert_export_is_checked(run("export", "model.safetensors", "-o", "model.onnx"))


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("type: addto, error_clipping_threshold: -1", "error_clipping_threshold is -1"),
        ("type: sum_cost, error_clipping_threshold: 1", "to the layer before"),
    ],
)
def test_thresholds_that_cannot_be(layer, message):
    with pytest.raises(oarlock.ConfigError, match=message):
        graph(*after_fc(layer))
