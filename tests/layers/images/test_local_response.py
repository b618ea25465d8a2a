import numpy as np
import pytest
from helpers import DEVICES, after_conv, assert_close, images, output_of

GRADIENT_CASES = {
    "norm": [
        after_conv(f"type: norm, norm_conf: {{size: {size}, scale: 0.4, offset: 2}}")
        for size in (3, 4)
    ],
}


@pytest.mark.parametrize("device", DEVICES)
def test_local_response_has_alexnet_s_defaults(device):
    x = 100 * images(2, 7, 2, 3)
    sums = np.stack([np.square(x[:, max(c - 2, 0) : c + 3]).sum(1) for c in range(7)], 1)
    assert_close(output_of("type: norm", device, x=x), x / (1 + 1e-4 / 5 * sums) ** 0.75)
