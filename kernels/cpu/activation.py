"""Launches of the compiled activations. The rare ones stay with NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.kernels.cpu.arguments import BASIC_CODES, GATED_CODES, GLU_CODES, RECTIFIER_CODES
from oarlock.kernels.cpu.launch import CpuLaunch, NativeFamily
from oarlock.kernels.reference.activation import ACTIVATIONS, ActivationKernels, glu_operands
from oarlock.kernels.types import Array, address_of


def _same(a: Array | None, b: Array) -> bool:
    return a is not None and a.size == b.size and address_of(a) == address_of(b)


class CpuActivation(NativeFamily, ActivationKernels):
    """The activations that have a compiled formula. The reference computes the rest."""

    def forward(self, name: str, x: Array, y: Array, slope: float = 0) -> None:
        last = self.recorder.last
        if name == "relu" and _same(x, y) and isinstance(last, CpuLaunch) and _same(last.output, x):
            last.arguments["floor"] = 0.0  # the kernel that makes x applies it as it stores
        elif name in BASIC_CODES:
            tasks = self.tasks_for(x.size, x.size)
            self.launch(
                "activation.forward",
                tasks,
                kind=BASIC_CODES[name],
                x=x,
                y=y,
                size=self.in_use(x, x.size),
            )
        elif name in RECTIFIER_CODES:
            tasks = self.tasks_for(x.size, x.size)
            kind = RECTIFIER_CODES[name]
            self.launch(
                "activation.rectifier",
                tasks,
                kind=kind,
                slope=slope,
                x=x,
                y=y,
                size=self.in_use(x, x.size),
            )
        elif name == "softmax":
            tasks = self.tasks_for(x.size, len(x))
            self.launch(
                "activation.softmax", tasks, x=x, y=y, rows=self.in_use(x), width=x.shape[1]
            )
        else:
            super().forward(name, x, y)

    def backward(
        self, name: str, x: Array, y: Array, dy: Array, dx: Array, slope: float = 0
    ) -> None:
        if name in BASIC_CODES:
            tasks = self.tasks_for(y.size, y.size)
            kind = BASIC_CODES[name]
            self.launch(
                "activation.backward",
                tasks,
                kind=kind,
                y=y,
                dy=dy,
                dx=dx,
                size=self.in_use(y, y.size),
            )
        elif name in RECTIFIER_CODES:
            self.launch(
                "activation.rectifier_backward",
                self.tasks_for(y.size, y.size),
                kind=RECTIFIER_CODES[name],
                slope=slope,
                known=y if ACTIVATIONS[name].in_place else x,
                dy=dy,
                dx=dx,
                size=self.in_use(y, y.size),
            )
        else:
            super().backward(name, x, y, dy, dx)

    def forward_with_slopes(self, name: str, x: Array, y: Array, slopes: Array) -> None:
        if name not in GATED_CODES:
            super().forward_with_slopes(name, x, y, slopes)
            return
        self.launch(
            "activation.with_slopes",
            self.tasks_for(x.size, x.size),
            kind=GATED_CODES[name],
            x=x,
            y=y,
            slopes=slopes,
            rows=self.in_use(x),
            width=x.shape[1],
        )

    def glu(self, name: str, inputs: Sequence[Array], y: Array) -> None:
        self._launch_glu("activation.glu", name, inputs, y, y=y)

    def glu_backward(
        self, name: str, inputs: Sequence[Array], dy: Array, dinputs: Sequence[Array]
    ) -> None:
        da, db = glu_operands(dinputs)
        self._launch_glu("activation.glu_backward", name, inputs, dy, dy=dy, da=da, db=db)

    def _launch_glu(
        self, kernel: str, name: str, inputs: Sequence[Array], like: Array, **arrays: Any
    ) -> None:
        a, b = glu_operands(inputs)
        rows, width = like.shape
        self.launch(
            kernel,
            self.tasks_for(like.size, rows),
            kind=GLU_CODES[name],
            a=a,
            b=b,
            step=inputs[0].shape[1],
            rows=self.in_use(like),
            width=width,
            **arrays,
        )
