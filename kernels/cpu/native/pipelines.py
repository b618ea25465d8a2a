"""numba's compiler, less the work that kernels do not need.

numba optimizes each function and makes machine code of it, and does both again within every
function that calls it. Here only a whole kernel is optimized, and compiler.py makes its machine
code. The overrides only leave work out: if numba renames them, compiling is just slower.
"""

from __future__ import annotations

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is never made machine code."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperLibrary(_KernelLibrary):
    """LLVM code that is not optimized either."""

    def _optimize_final_module(self) -> None:
        pass


class KernelCompiler(Compiler):  # type: ignore[misc]
    """Compiles a function as far as optimized LLVM code."""

    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = True
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    """Compiles a function as far as LLVM code that others can link."""

    library_class = _HelperLibrary

    def compile_extra(self, function: Any) -> Any:
        # numba knows a function by its entry point: a built-in method. Any new one will do.
        entry_point = object().__sizeof__
        result = super().compile_extra(function)._replace(entry_point=entry_point)
        self.state.targetctx.insert_user_function(entry_point, result.fndesc, [result.library])
        return result
