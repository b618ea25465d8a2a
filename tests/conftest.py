import os
from pathlib import Path

import hypothesis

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
