import itertools

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from oarlock.kernels.cpu import CpuKernels
from oarlock.kernels.cpu.target import PANEL, DotInstruction, dot_for, host_features
from oarlock.kernels.reference import ReferenceKernels
from oarlock.kernels.types import Window
from oarlock.kernels.weights import BLOCK, LARGEST_INPUT, Quantized, WeightUse, rotated

KERNELS = CpuKernels(2)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def on_the_grid(rows, depth):
    """Rows of whole blocks that quantizing leaves as they are, with the extremes among them."""
    rng = np.random.default_rng(rows)
    whole = rng.integers(-LARGEST_INPUT, LARGEST_INPUT + 1, (rows, depth // BLOCK, BLOCK))
    whole[:, :, 5] = LARGEST_INPUT
    whole[0] = LARGEST_INPUT
    whole[-1] = -LARGEST_INPUT
    return rotated((whole * rng.uniform(0.1, 9, (*whole.shape[:2], 1))).reshape(rows, depth))


def product(a, packed, columns, **options):
    c = np.full((len(a), columns), 7, np.float32)
    KERNELS.matrix.multiply(a, packed, c, **options)
    return c


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 6, 7, 130])
@pytest.mark.parametrize(("depth", "columns"), [(64, 1), (128, 77), (2112, 200)])
def test_the_int8_product_is_exact_where_nothing_is_rounded(rows, depth, columns):
    values = np.random.default_rng(0).integers(-127, 128, (columns, depth), np.int8)
    values[0], values[-1] = 127, -127  # sums of 16 bits would saturate on these first
    weight = Quantized(values, np.abs(normal(columns)), (depth, columns), 1)
    packed = KERNELS.pack(weight, {WeightUse.MATRIX})
    a, bias = on_the_grid(rows, depth), normal(columns, seed=1)
    expected = a.astype(float) @ weight.floats()
    norms = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(weight.floats(), axis=0))
    tolerance = 1e-6 * norms  # of float32, and far below one step of an input
    assert (abs(product(a, packed, columns, bias=bias) - expected - bias) <= tolerance).all()
    assert (abs(product(a, packed, columns, accumulate=True) - expected - 7) <= tolerance).all()


@pytest.mark.parametrize("depth", [33, 64, 100, 577])
@pytest.mark.parametrize("outlier", [1, 300])
def test_int8_is_within_two_percent_even_beside_an_outlier(depth, outlier):
    a, w = normal(9, depth), normal(50, depth, seed=1)
    a[:, 3] *= outlier
    packed = KERNELS.pack(Quantized.of(w, 0), {WeightUse.TRANSPOSED})
    error = product(a, packed, 50, transpose_b=True) - a @ w.T
    assert np.linalg.norm(error) < 0.02 * np.linalg.norm(a @ w.T)


def test_a_row_of_int8_does_not_depend_on_the_others_and_keeps_its_nan():
    a = normal(6, 100)
    a[1], a[2, 70], a[3, 0] = 0, np.nan, np.inf
    packed = KERNELS.pack(Quantized.of(normal(100, 20), 1), {WeightUse.MATRIX})
    c = product(a, packed, 20)
    assert np.array_equal(c[4:5], product(a[4:5], packed, 20))
    assert not c[1].any() and not np.isfinite(c[2:4]).any()


@pytest.mark.parametrize("is_int8", [False, True])
@pytest.mark.parametrize("shape", [(700, 100), (1027, 64)])
def test_one_packed_table_serves_look_ups_and_products(is_int8, shape):
    table = normal(*shape)
    table[1] = 0
    weight = Quantized.of(table, 0) if is_int8 else table
    floats = weight.floats() if is_int8 else table
    assert np.abs(floats - table).max() < 0.04
    packed = KERNELS.pack(weight, {WeightUse.TABLE, WeightUse.TRANSPOSED})
    ids = np.array([0, 1, PANEL, PANEL + 1, len(table) - 1], np.int32)
    y = np.empty((len(ids), shape[1]), np.float32)
    KERNELS.rows.look_up(packed, ids, y)
    np.testing.assert_allclose(y, floats[ids], atol=1e-5)
    c = product(y, packed, len(table), transpose_b=True)
    assert np.linalg.norm(c - y @ floats.T) < (0.02 if is_int8 else 1e-5) * np.linalg.norm(c)
    back = packed.unpacked()
    assert np.array_equal(back.floats() if is_int8 else back, floats)


@pytest.mark.parametrize(("samples", "stride"), [(1, 2), (1, 1), (12, 1)])
def test_packed_filters_convolve_as_plain_ones_do(samples, stride):
    x, w, bias = normal(samples, 12, 12, 60), normal(128, 60, 3, 3), normal(128)
    packed = KERNELS.pack(w, {WeightUse.FILTERS})
    y, expected = np.empty((2, samples, 12 // stride, 12 // stride, 128), np.float32)
    window = Window((3, 3), (stride, stride), (1, 1))
    KERNELS.conv.forward(x, packed, bias, y, window)
    ReferenceKernels().conv.forward(x, w, bias, expected, window)
    np.testing.assert_allclose(y, expected, atol=2e-3)
    assert np.array_equal(packed.unpacked(), w)
    assert KERNELS.conv.is_direct(x, packed, y, window) == (samples == 1)


def test_a_weight_with_any_other_use_stays_as_it_is():
    w = normal(300, 300)
    for uses in itertools.product(WeightUse, [WeightUse.ANY, WeightUse.CHANNELS]):
        assert KERNELS.pack(w, set(uses)) is KERNELS.pack(Quantized.of(w, 0), set(uses)) is None
    assert KERNELS.pack(w, {WeightUse.MATRIX, WeightUse.TRANSPOSED}) is None


@pytest.mark.parametrize(("bits", "dot"), [(0x10119FFF, "NEON"), (0x8FF, "PLAIN")])
def test_linux_tells_whether_an_arm_processor_has_sdot(bits, dot, monkeypatch):
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: llvm.FeatureMap(neon=True))
    monkeypatch.setattr("oarlock.system.processor._hardware_bits", lambda: bits)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    assert dot_for("generic", host_features(), 4) is DotInstruction[dot]


@pytest.mark.parametrize(
    ("triple", "processor", "features", "lanes", "instruction"),
    [
        ("x86_64", "icelake-server", "+avx512vnni,+avx512vl", 16, "vpdpbusd"),
        ("x86_64", "alderlake", "+avx2,+avxvnni", 8, "vpdpbusd"),
        ("x86_64", "skylake-avx512", "+avx512bw,-avx512vnni", 16, "vpmaddubsw"),
        ("x86_64", "znver3", "+avx2,-avxvnni", 8, "vpmaddubsw"),
        ("x86_64", "sandybridge", "+avx,+ssse3,-avx2", 8, "pmullw"),
        ("aarch64", "neoverse-n1", "+neon,+dotprod", 4, "sdot"),
        ("aarch64", "apple-m1", "", 4, "sdot"),
        ("aarch64", "cortex-a72", "+neon,-dotprod", 4, "smull"),
    ],
)
def test_each_processor_gets_its_dot_product(triple, processor, features, lanes, instruction):
    from oarlock.kernels.cpu.native.int8_tile import emit_dot

    dot = dot_for(processor, features, lanes)
    assert (dot is DotInstruction.PLAIN) == (instruction in ("pmullw", "smull"))
    words = ir.VectorType(ir.IntType(32), lanes)
    function = ir.Function(ir.Module(), ir.FunctionType(words, [words] * 3), "dot")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(emit_dot(builder, dot, *function.args))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple(f"{triple}-unknown-linux-gnu")
    except RuntimeError:
        pytest.skip(f"this LLVM has no back end for {triple}")
    machine = target.create_target_machine(processor, features)
    assert instruction in machine.emit_assembly(llvm.parse_assembly(str(function.module)))
