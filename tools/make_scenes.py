"""Lays out pairs of the bundled pictures as scenes with masks, for the unet example."""

from pathlib import Path

import numpy as np

from oarlock.data.sources.idx import read_idx

CONFIGS = Path(__file__).parents[1] / "configs"
PARTS = {"train": ("train", 600), "test": ("t10k", 150)}
HEIGHT, WIDTH, SIDE, FAINTEST = 40, 48, 28, 24
# By Fashion-MNIST's label: 1 is a top, 2 trousers, 3 a shoe and 4 a bag. Dresses are left out.
CLASSES = np.array([1, 2, 1, 0, 1, 3, 1, 3, 4, 3], np.uint8)

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for part, (source, count) in PARTS.items():
        pictures = read_idx(CONFIGS / "fashion-mnist" / f"{source}-images-idx3-ubyte.gz")
        classes = CLASSES[read_idx(CONFIGS / "fashion-mnist" / f"{source}-labels-idx1-ubyte.gz")]
        images, masks = np.zeros((2, count, HEIGHT, WIDTH), np.uint8)
        pairs = np.flatnonzero(classes)[: 2 * count].reshape(count, 2)
        for image, mask, pair in zip(images, masks, pairs, strict=True):
            lefts = rng.permutation([rng.integers(5), WIDTH - SIDE - rng.integers(5)])
            for index, left in zip(pair, lefts, strict=True):
                top = rng.integers(HEIGHT - SIDE + 1)
                solid = pictures[index] >= FAINTEST
                box = np.s_[top : top + SIDE, left : left + SIDE]
                image[box][solid], mask[box][solid] = pictures[index][solid], classes[index]
        np.savez_compressed(CONFIGS / "scenes" / f"{part}.npz", image=images, mask=masks)
