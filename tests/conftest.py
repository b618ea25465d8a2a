import os
import sys
from pathlib import Path

import guards
import hypothesis
import numpy as np
import pytest
from helpers import CLASSIFIER, classifier_data
from local_hub import LocalHub

# Tests keep their kernels out of the user's cache.
os.environ.setdefault("OARLOCK_CACHE_DIR", str(Path(__file__).parents[1] / "build" / "cache"))

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=120,
    # Shrinking a kernel that fails to compile takes minutes, and the examples are small anyway.
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project():
    """net.yaml, a small classifier, with its data in the current folder."""
    Path("net.yaml").write_text(CLASSIFIER)
    np.savez("train.npz", **classifier_data(200))
    np.savez("test.npz", **classifier_data(67, seed=1))
    return Path("net.yaml")


@pytest.fixture
def hub(monkeypatch):
    """A stand-in for Hugging Face, with no models yet."""
    hub = LocalHub()
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    return hub


@pytest.fixture(scope="module")
def guarded_buffers():
    with pytest.MonkeyPatch.context() as patch:
        guards.install(patch)
        yield
