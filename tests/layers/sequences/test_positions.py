from helpers import after_fc

STEPS = "type: data, shape: [5, 4]", "type: layer_norm"
GRADIENT_CASES = {
    "add_position_encoding": [
        after_fc("type: add_position_encoding, alpha: 0.5"),
        [*STEPS, "type: add_position_encoding"],
    ],
}
