"""A stand-in for CuPy's arrays: they are NumPy's inside, and as strict as CuPy 13's outside.

    from fake_gpu import cupy, device

    device.reset()
    x = cupy.asarray([1.0, 2.0])
    assert float(x.sum()) == 3 and (device.uploads, device.reads) == (1, 1)
    device.memory_limit = device.used_bytes  # the next allocation raises OutOfMemoryError

`cupy` has only names and keywords that the real one has. It is stricter in a few places: an index
out of range raises where CuPy would wrap it, `empty` is full of NaN, and there is no `random`,
whose numbers differ from NumPy's. Whatever makes the host wait counts as a read, so `nonzero`,
`bincount` and a boolean index do. `unwrap` looks inside an array without counting. fake_cuda.py
adds `cupy.cuda`; remote_kernels.py and simulated_gpu.py are the back ends that are built on this.
"""

import operator
import types
import weakref

import numpy as np


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total):
        super().__init__(
            f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes)."
        )


class Device:
    """The memory of the one pretended GPU, and the counts of what crossed to it and from it."""

    def __init__(self):
        self.used_bytes = 0
        self._addressed = weakref.WeakValueDictionary()
        self.reset()

    def reset(self):
        self.uploads = self.uploaded_bytes = self.reads = 0
        self.memory_limit = None
        self.is_capturing = False
        self.copies_in_flight = []  # from pinned memory: the source, and what it held
        self.copies_finished = 0

    def refuse_in_capture(self, what):
        if self.is_capturing:
            raise RuntimeError(f"{what} is not permitted while a stream is capturing")

    def allocate(self, block):
        self.refuse_in_capture("allocation")
        if self.memory_limit is not None and self.used_bytes + block.nbytes > self.memory_limit:
            raise OutOfMemoryError(block.nbytes, self.used_bytes)
        self.used_bytes += block.nbytes
        weakref.finalize(block, self._release, block.nbytes)

    def _release(self, size):
        self.used_bytes -= size

    def note_upload(self, source):
        self.refuse_in_capture("a copy from the host")
        self.uploads += 1
        self.uploaded_bytes += source.nbytes
        if isinstance(_block(source), PinnedMemory):
            self.copies_in_flight.append((source, source.tobytes()))

    def note_read(self):
        self.synchronize()
        self.reads += 1

    def synchronize(self, copies=None):
        """Finishes the first so many copies from pinned memory, or all of them."""
        self.refuse_in_capture("synchronization")
        while self.copies_in_flight and (copies is None or self.copies_finished < copies):
            source, held = self.copies_in_flight.pop(0)
            self.copies_finished += 1
            assert source.tobytes() == held, "pinned memory changed while it was being copied"

    def address_of(self, values):
        block = _block(values)
        if block.size:
            self._addressed[block.ctypes.data] = block
        return values.ctypes.data

    def memory_at(self, address, dtype):
        """From an address to the end of its allocation."""
        for start, block in list(self._addressed.items()):
            if start <= address < start + block.nbytes:
                rest = block.ravel("K").view(np.uint8)[address - start :]
                return rest[: len(rest) - len(rest) % np.dtype(dtype).itemsize].view(dtype)
        return np.zeros(0, dtype)  # freed, or never allocated: any use of it raises


class PinnedMemory(bytearray):
    """A copy from it is only done once the host has waited for it."""


device = Device()


def _block(values):
    """What owns the memory of a NumPy array."""
    while (base := getattr(values, "base", None)) is not None:
        values = base
    return values.obj if isinstance(values, memoryview) else values


def unwrap(value):
    """The NumPy arrays inside an array, or inside a list or tuple of them."""
    if type(value) in (list, tuple):
        return type(value)(map(unwrap, value))
    return value._values if isinstance(value, ndarray) else value


def _leaves(value):
    if type(value) in (list, tuple):
        for each in value:
            yield from _leaves(each)
    else:
        yield value


def _wrap(result, sources=()):
    """A result is a new allocation, unless it is a view of one of its sources."""
    if isinstance(result, list | tuple):
        kind = list if isinstance(result, list) else tuple
        return kind(_wrap(each, sources) for each in result)
    if result is None:
        return None
    values = np.asarray(result)
    if values.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {values.dtype}")
    for source in sources:
        if isinstance(source, ndarray) and _block(source._values) is _block(values):
            if values is source._values:
                return source
            return ndarray(values, source if source.base is None else source.base)
    device.allocate(_block(values))
    return ndarray(values, None)


def _call(function, args, keywords):
    device.refuse_in_capture("an array operation")
    given = list(_leaves([*args, *keywords.values()]))
    if any(isinstance(each, np.ndarray) for each in given):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    with np.errstate(all="ignore"):
        result = function(*unwrap(args), **{key: unwrap(each) for key, each in keywords.items()})
    return _wrap(result, given)


def _offer(name, function, keywords="", arrays=1, waits=False):
    """NumPy's function, with only these keywords. Its first `arrays` arguments are the device's."""

    def offered(*args, **given):
        if unknown := set(given) - set(keywords.split()):
            raise TypeError(f"CuPy's {name}() takes no keyword {sorted(unknown)}")
        for each in _leaves(args[:arrays]):
            if not isinstance(each, ndarray):
                raise TypeError(f"CuPy's {name}() needs a device array, not {type(each)}")
        if waits:
            device.note_read()
        return _call(function, args, given)

    return offered


def _require_operands(operands):
    for each in operands:
        if not isinstance(each, ndarray | np.generic | int | float | complex):
            raise TypeError(f"Unsupported type {type(each)}")


def _index(key):
    """CuPy copies an index that is a list or a NumPy array to the device."""
    parts = list(key) if isinstance(key, tuple) else [key]
    for position, part in enumerate(parts):
        if isinstance(part, list | np.ndarray):
            device.note_upload(np.asarray(part))
        parts[position] = part = unwrap(part)
        if isinstance(part, np.ndarray) and part.dtype == bool:
            device.note_read()
    # With an ellipsis, a single cell is a view too.
    return tuple(parts) if any(part is ... for part in parts) else (*parts, ...)


class ufunc:
    def __init__(self, name):
        self._name, self._function = name, getattr(np, name)

    def __call__(self, *args, **keywords):
        if unknown := set(keywords) - {"out", "dtype", "casting"}:
            raise TypeError(f"Wrong arguments {sorted(unknown)}")
        _require_operands(args)
        if not isinstance(keywords.get("out"), ndarray | None):
            raise TypeError("`out` must be a device array")
        return _call(self._function, args, keywords)

    def _require(self, method, *names):
        if self._name not in names:
            raise NotImplementedError(f"`cupy_{self._name}.{method}` is not supported yet")

    def reduce(self, array, axis=0, dtype=None, out=None, keepdims=False):
        self._require("reduce", "add", "multiply")
        return _call(self._function.reduce, (array, axis, dtype, out, keepdims), {})

    def accumulate(self, array, axis=0, dtype=None, out=None):
        self._require("accumulate", "add", "multiply")
        return _call(self._function.accumulate, (array, axis, dtype, out), {})

    def reduceat(self, array, indices, axis=0, dtype=None, out=None):
        self._require("reduceat", "add")
        return _call(self._function.reduceat, (array, indices, axis, dtype, out), {})

    def at(self, a, indices, b):
        self._require("at", "add", "maximum", "minimum")
        _require_operands([a, b])
        if a.dtype.name not in ("int32", "uint32", "uint64", "float32", "float64"):
            raise TypeError(f"cupy.{self._name}.at does not support {a.dtype}")
        self._function.at(a._values, _index(indices), unwrap(b))


class ndarray:
    __slots__ = ("__weakref__", "_values", "base")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, values, base):
        self._values, self.base = values, base

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_ufunc__(self, function, method, *inputs, **keywords):
        if "out" in keywords:
            (keywords["out"],) = keywords["out"]
        if not hasattr(cupy, function.__name__):
            return NotImplemented
        return getattr(getattr(cupy, function.__name__), method)(*inputs, **keywords)

    def __array_function__(self, function, kinds, args, keywords):
        if function.__module__ != "numpy" or not hasattr(cupy, function.__name__):
            return NotImplemented
        return getattr(cupy, function.__name__)(*args, **keywords)

    @property
    def data(self):
        return types.SimpleNamespace(ptr=device.address_of(self._values))

    @property
    def flags(self):
        return _Flags(self._values.flags.c_contiguous, self._values.flags.f_contiguous)

    @property
    def T(self):
        return self.transpose()

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        return _wrap(self._values[_index(key)], [self])

    def __setitem__(self, key, value):
        device.refuse_in_capture("an array operation")
        if isinstance(value, np.ndarray) and value.ndim:
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        if not isinstance(value, np.ndarray):
            _require_operands([value])
        with np.errstate(all="ignore"):
            self._values[_index(key)] = unwrap(value)

    def fill(self, value):
        if getattr(value, "ndim", 0):
            raise ValueError("non-scalar ndarray cannot be used for fill")
        self[...] = value

    def get(self):
        device.note_read()
        return self._values.copy()

    def set(self, arr):
        if not isinstance(arr, np.ndarray):
            raise TypeError("Only numpy.ndarray can be set to cupy.ndarray")
        if arr.dtype != self.dtype:
            raise TypeError(f"{arr.dtype} array cannot be set to {self.dtype} array")
        if arr.shape != self.shape:
            raise ValueError(f"Shape mismatch. Old shape: {self.shape}, new shape: {arr.shape}")
        if not (self.flags.c_contiguous or self.flags.f_contiguous):
            raise RuntimeError("Cannot set to non-contiguous array")
        device.note_upload(arr)
        self._values[...] = arr

    def repeat(self, repeats, axis=None):
        return cupy.repeat(self, repeats, axis)

    def __repr__(self):
        return f"device {self._values!r}"

    def __format__(self, spec):
        return format(self.get(), spec)


class _Flags(tuple):
    """There is no `writeable`, and none can be set."""

    __slots__ = ()
    c_contiguous, f_contiguous = (property(operator.itemgetter(i)) for i in (0, 1))

    def __new__(cls, *flags):
        return super().__new__(cls, flags)


_REDUCING = "axis out keepdims"
_METHODS = {
    **dict.fromkeys(("all", "any", "argmax", "argmin", "max", "min"), _REDUCING),
    **dict.fromkeys(("mean", "prod", "sum"), f"{_REDUCING} dtype"),
    **dict.fromkeys(("std", "var"), f"{_REDUCING} dtype ddof"),
    **dict.fromkeys(("cumprod", "cumsum"), "axis dtype out"),
    **dict.fromkeys(("copy", "ravel", "reshape"), "order"),
    **dict.fromkeys(("argsort", "squeeze"), "axis"),
    **dict.fromkeys(("swapaxes", "transpose"), ""),
    "round": "decimals out",
    "take": "axis out",
}
_ONLY_METHODS = {
    "astype": "dtype order copy",
    "clip": "min max out",
    "flatten": "order",
    "sort": "axis",
    "view": "dtype",
}
_ONLY_FUNCTIONS = {
    **dict.fromkeys(("concatenate", "stack"), "axis out dtype"),
    **dict.fromkeys(("count_nonzero", "expand_dims", "flip", "roll", "sort", "split"), "axis"),
    **dict.fromkeys(("hstack", "vstack", "ascontiguousarray"), "dtype"),
    **dict.fromkeys(("zeros_like", "ones_like", "full_like"), "dtype shape"),
    **dict.fromkeys(("broadcast_to", "moveaxis", "tile"), ""),
    **dict.fromkeys(("diag", "tril", "triu"), "k"),
    "clip": "a_min a_max out",
    "diff": "n axis prepend append",
    "nan_to_num": "copy nan posinf neginf",
    "pad": "mode constant_values",
}
_OF_TWO_ARRAYS = {
    **dict.fromkeys(("dot", "matmul", "outer"), "out"),
    **dict.fromkeys(("allclose", "isclose"), "rtol atol equal_nan"),
    "array_equal": "equal_nan",
    "isin": "invert",
    "searchsorted": "side",
    "take_along_axis": "axis",
    "tensordot": "axes",
    "vdot": "",
}
_MAKERS = {
    **dict.fromkeys(("zeros", "ones", "full"), "dtype"),
    **dict.fromkeys(("eye", "tri"), "M k dtype"),
    "arange": "step dtype",
    "linspace": "num endpoint dtype",
}
_WAITING = {
    "flatnonzero": "",
    "nonzero": "",
    "unique": "return_index return_inverse return_counts",
}
_UFUNCS = """abs absolute add arctan arctan2 bitwise_and bitwise_or bitwise_xor ceil copysign cos
    cosh divide divmod equal exp exp2 expm1 floor floor_divide fmax fmin greater greater_equal hypot
    invert isfinite isinf isnan left_shift less less_equal log log10 log1p log2 logaddexp
    logical_and logical_not logical_or logical_xor maximum minimum mod multiply negative not_equal
    power reciprocal remainder right_shift rint sign signbit sin sinh sqrt square subtract tan tanh
    true_divide trunc"""
_SHARED_WITH_NUMPY = """bool_ dtype e finfo float16 float32 float64 iinfo inf int8 int16 int32 int64
    intp nan newaxis pi uint8 uint16 uint32 uint64"""
_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "power",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "matmul": "matmul",
}
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def _array(obj, dtype=None):
    if any(isinstance(each, ndarray) for each in _leaves(obj)):
        return _call(np.array, (obj, dtype), {})
    values = np.array(obj, dtype)
    device.note_upload(values)
    return _wrap(values)


def _asarray(a, dtype=None):
    return a.astype(dtype or a.dtype, copy=False) if isinstance(a, ndarray) else _array(a, dtype)


def _empty(shape, dtype=float):
    return cupy.full(shape, np.nan if np.dtype(dtype).kind == "f" else 113, dtype)


def _copyto(dst, src, casting="same_kind", where=None):
    _require_operands([src])
    mask = {} if where is None else {"where": where}
    _offer("copyto", np.copyto, "casting where")(dst, src, casting=casting, **mask)


def _where(condition, x, y):
    _require_operands([x, y])
    return _offer("where", np.where)(condition, x, y)


def _repeat(a, repeats, axis=None):
    if isinstance(repeats, ndarray | np.ndarray):
        raise ValueError("an ndarray cannot be specified as `repeats` argument")
    return _offer("repeat", np.repeat)(a, repeats, axis)


def _bincount(x, weights=None, minlength=0):
    if not x.size:
        raise ValueError("zero-size array to reduction operation cupy_max which has no identity")
    return _offer("bincount", np.bincount, waits=True)(x, weights, minlength)


def _einsum(subscripts, *operands, dtype=None, optimize=False):
    _require_operands(operands)
    return _call(np.einsum, (subscripts, *operands), {"dtype": dtype, "optimize": optimize})


def _namespace():
    module = types.ModuleType("cupy")
    names = vars(module)
    names |= {name: getattr(np, name) for name in _SHARED_WITH_NUMPY.split()}
    names |= {name: ufunc(name) for name in _UFUNCS.split()}
    for table, options in (
        (_METHODS | _ONLY_FUNCTIONS, {}),
        (_OF_TWO_ARRAYS, {"arrays": 2}),
        (_MAKERS, {"arrays": 0}),
        (_WAITING, {"waits": True}),
    ):
        names |= {
            name: _offer(name, getattr(np, name), keywords, **options)
            for name, keywords in table.items()
        }
    for function in (_array, _asarray, _empty, _copyto, _where, _repeat, _bincount, _einsum):
        names[function.__name__[1:]] = function
    module.ndarray = ndarray
    module.asnumpy = lambda a: a.get() if isinstance(a, ndarray) else np.asarray(a)
    module.empty_like = lambda a, dtype=None: _empty(a.shape, dtype or a.dtype)
    return module


def _complete_ndarray():
    members = {"nonzero": cupy.nonzero, "dot": cupy.dot}
    for name in ("shape", "dtype", "size", "ndim", "nbytes", "itemsize", "strides"):
        members[name] = property(operator.attrgetter(f"_values.{name}"))
    for name, keywords in (_METHODS | _ONLY_METHODS).items():
        members[name] = _offer(name, getattr(np.ndarray, name), keywords)
    for name in ("item", "tolist", "tobytes", "__bool__", "__int__", "__float__"):
        members[name] = lambda self, name=name: getattr(self.get(), name)()
    for short, name in (_OPERATORS | _COMPARISONS).items():
        function = getattr(cupy, name)
        members[f"__{short}__"] = lambda self, other, f=function: f(self, other)
        if short in _OPERATORS:
            members[f"__r{short}__"] = lambda self, other, f=function: f(other, self)
            members[f"__i{short}__"] = lambda self, other, f=function: f(self, other, out=self)
    for short, name in {"neg": "negative", "abs": "absolute", "invert": "invert"}.items():
        members[f"__{short}__"] = lambda self, name=name: getattr(cupy, name)(self)
    for name, member in members.items():
        setattr(ndarray, name, member)


cupy = _namespace()
_complete_ndarray()
