"""The int8 product compiles for AVX-512 VNNI, on a host that need not have it."""

import os
import re

import pytest
from helpers import python

from oarlock.kernels.cpu.target import IS_X86

FOR_ICE_LAKE = """
import llvmlite.binding as llvm

features = llvm.targets.FeatureMap.fromkeys(["avx512f", "avx512bw", "avx512vl", "avx512vnni"], True)
llvm.get_host_cpu_name = lambda: "icelake-server"
llvm.get_host_cpu_features = lambda: features

from oarlock.kernels.cpu import loader
from oarlock.kernels.cpu.native.compiler import compile_kernel

machine = loader._machine()
machine.emit_object = machine.emit_assembly
print(compile_kernel("int8.product", "product", machine)[1])
"""


@pytest.mark.skipif(not IS_X86, reason="numba compiles only for the host's architecture")
def test_the_whole_int8_product_compiles_for_ice_lake():
    result = python("-c", FOR_ICE_LAKE, env=os.environ | {"OARLOCK_VECTOR_LANES": "16"})
    assert result.status == 0, result.err
    assert re.search(r"vpdpbusd\s.*%zmm", result.out)
    assert "vpmaddubsw" not in result.out
