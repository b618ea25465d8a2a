from device_checks import batch_for, with_cost
from helpers import after_conv, after_fc, assert_close, images, output_of

from oarlock.kernels.reference import ReferenceKernels
from oarlock.trainer.checkgrad import check_gradients

FORWARD_CASES = {
    "stop_gradient": [after_fc("type: stop_gradient"), after_conv("type: stop_gradient")]
}


def test_the_values_pass():
    x = images(2, 3, 4, 5)
    assert_close(output_of("type: stop_gradient", x=x), x)


def test_checkgrad_does_not_take_it_for_a_wrong_gradient():
    model = with_cost(after_fc("type: stop_gradient", "type: fc, size: 2"))
    assert check_gradients(model, batch_for(model), ReferenceKernels()).passed
