from helpers import after_fc

STEPS = "type: data, shape: [5, 4]", "type: layer_norm"
GRADIENT_CASES = {
    "layer_norm": [
        after_fc("type: layer_norm"),
        [*STEPS, "type: layer_norm, bias: false, epsilon: 0.1"],
    ],
}
