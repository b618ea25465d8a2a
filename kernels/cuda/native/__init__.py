"""The kernels that run on the GPU, and their compiler. Only this folder imports numba's `cuda`.

They keep to the plain subset that also runs in numba's simulator. A kernel's annotations are its
signature: arrays arrive as bare pointers, `int` as int64 and `float` as float32. numba takes a
float literal for float64 and widens all that it meets, so constants are wrapped in `float32`.
"""
