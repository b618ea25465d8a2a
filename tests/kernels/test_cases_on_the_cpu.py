"""One case of each operation, on the CPU back end."""

import pytest
from kernel_cases import BEYOND_THE_CONTRACT, CASES, build
from kernel_checks import compare


@pytest.mark.usefixtures("guarded_buffers")
@pytest.mark.parametrize("name", sorted(CASES.keys() - BEYOND_THE_CONTRACT))
def test_a_case_matches_the_reference_on_the_cpu(name):
    operation, *arrays = build(name)
    compare(operation, 2, *arrays)
