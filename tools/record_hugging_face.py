"""Records what transformers makes of the tests' tiny models, in tests/interop/transformers.npz."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "benchmarks"), str(ROOT / "tests" / "support")]

import tiny_models  # noqa: E402
from transformers_peer import theirs  # noqa: E402

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    outputs = {
        name: theirs(str(tiny_models.make(name)), tiny_models.inputs_of(name), name == "sentences")
        for name in tiny_models.MODELS
    }
    os.chdir(ROOT)
np.savez_compressed(ROOT / "tests" / "interop" / "transformers.npz", **outputs)
