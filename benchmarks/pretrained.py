"""Holds the pretrained ResNets to PyTorch, and compares --pretrained with training from scratch."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from accuracy import oarlock as command
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional

import oarlock
from oarlock.data.sources.idx import read_idx
from oarlock.interop.huggingface.files import WEIGHTS_NAME, open_files


def torch_logits(weights: dict[str, torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    """The structure comes from the names and shapes of the weights, not from our config."""

    def unit(x: torch.Tensor, conv: str, norm: str, stride: int = 1) -> torch.Tensor:
        filters = weights[f"{conv}.weight"]
        x = functional.conv2d(x, filters, stride=stride, padding=filters.shape[-1] // 2)
        keys = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(x, *(weights[f"{norm}.{key}"] for key in keys))

    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x = functional.max_pool2d(unit((x - mean) / std, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in sorted({key[:8] for key in weights if key.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        strides = (1, stride, 1) if f"{block}.conv3.weight" in weights else (stride, 1)
        y = x
        for n, each in enumerate(strides, 1):
            y = unit(y.relu() if n > 1 else y, f"{block}.conv{n}", f"{block}.bn{n}", each)
        if f"{block}.downsample.0.weight" in weights:
            x = unit(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = (x + y).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def logit_difference(name: str) -> float:
    torch.manual_seed(0)
    images = functional.interpolate(torch.rand(4, 3, 12, 12), 224, mode="bilinear")
    weights = open_files(Path(f"hf:timm/{name}.a1_in1k")).require(WEIGHTS_NAME)
    theirs = torch_logits(load_file(weights), images)
    ours = oarlock.load(name).forward({"image": images.numpy()}, fetch=["fc"])["fc"]
    return float(np.abs(ours - theirs.numpy()).max())


def write_folder(data: Path, part: str, count: int, folder: Path) -> None:
    """The first images of each class."""
    images = read_idx(data / f"{part}-images-idx3-ubyte.gz")
    labels = read_idx(data / f"{part}-labels-idx1-ubyte.gz")
    for label in range(10):
        (folder / f"class{label}").mkdir(parents=True)
        for row in np.flatnonzero(labels == label)[: count // 10]:
            Image.fromarray(images[row]).save(folder / f"class{label}" / f"{row}.png")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    differences = {name: logit_difference(name) for name in ("resnet18", "resnet50")}
    for name, difference in differences.items():
        print(f"{name}: its logits differ from PyTorch's by at most {difference:.1e}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        photos = Path(folder, "photos")
        test = Path(folder, "test")
        write_folder(options.data, "train", 200, photos)
        write_folder(options.data, "t10k", 1000, test)
        for name in ("auto", "resnet18", "from scratch"):
            given = [] if name == "from scratch" else [f"--pretrained={name}"]
            command("init", str(photos), *given, "-o", config := f"{folder}/{name}.yaml")
            for seed in range(1, options.seeds + 1):
                started = time.perf_counter()
                run = f"{folder}/{name}{seed}"
                command("train", config, f"--save-dir={run}", f"--seed={seed}")
                seconds = time.perf_counter() - started
                accuracy = json.loads(command("test", run, str(test), "--json"))["accuracy"]
                print(f"{name}, seed {seed}: {accuracy:.1%} in {seconds:.0f} s", flush=True)
    return 0 if max(differences.values()) <= 1e-3 else 1


if __name__ == "__main__":
    sys.exit(main())
