"""The kernels that numba compiles. Only a cold cache imports this package.

A kernel is a function `(task, tasks, scratch, ...)` that does one task's share of an operation.
It allocates nothing, checks no bounds and cannot raise.
"""
