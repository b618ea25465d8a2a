"""Records PyTorch's Transformer encoder layer, in float64, for the tests of attention."""

from pathlib import Path

import numpy as np
import torch

TARGET = Path(__file__).parents[1] / "tests" / "layers" / "sequences" / "transformer.npz"
LENGTHS = [5, 1, 3]
NAMES = {
    "self_attn.in_proj_weight": "_attend.w0",
    "self_attn.in_proj_bias": "_attend.wbias",
    "self_attn.out_proj.weight": "_attend.wo",
    "self_attn.out_proj.bias": "_attend.wobias",
}
for theirs, ours in {
    "linear1": "wide",
    "linear2": "narrow",
    "norm1": "norm1",
    "norm2": "norm2",
}.items():
    NAMES |= {f"{theirs}.weight": f"_{ours}.w0", f"{theirs}.bias": f"_{ours}.wbias"}

if __name__ == "__main__":
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(12, 3, 7, dropout=0.0).double()
    parameters = {NAMES[name]: value for name, value in layer.named_parameters()}
    for value in parameters.values():
        torch.nn.init.normal_(value, std=0.4)
    x = torch.randn(sum(LENGTHS), 12).double()
    arrays = {"x": x, "lengths": torch.tensor(LENGTHS)} | {n: v.t() for n, v in parameters.items()}
    for causal in (False, True):
        layer.zero_grad()
        masks = [torch.ones(n, n).triu(1).bool() if causal else None for n in LENGTHS]
        y = torch.cat(
            [layer(rows, mask) for rows, mask in zip(x.split(LENGTHS), masks, strict=True)]
        )
        (y - x).square().sum().backward()
        arrays[f"{causal}/y"] = y
        arrays |= {f"{causal}/{name}": value.grad.t() for name, value in parameters.items()}
    np.savez(TARGET, **{name: value.detach().numpy() for name, value in arrays.items()})
