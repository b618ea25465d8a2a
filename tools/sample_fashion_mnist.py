"""Cuts the bundled sample from Debian's dataset-fashion-mnist package."""

import gzip
import struct
from pathlib import Path

from oarlock.data.sources.idx import read_idx

SOURCE = Path("/usr/share/datasets/fashion-mnist")
TARGET = Path(__file__).parents[1] / "configs" / "fashion-mnist"
COUNTS = {"train": 6000, "t10k": 1000}

if __name__ == "__main__":
    for part, count in COUNTS.items():
        for name in (f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz"):
            array = read_idx(SOURCE / name)[:count]
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (TARGET / name).write_bytes(gzip.compress(header + array.tobytes(), mtime=0))
