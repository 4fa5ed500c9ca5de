"""Runs cases on PyTorch, eagerly or through torch.compile."""

from importlib import import_module
from typing import Any

from numpy.typing import NDArray

from ..cases import Case
from ..programs import definitions
from .base import Call, Runner, applied, backward

torch = import_module("torch")


class Eager(Runner):
    version = f"PyTorch {torch.__version__}"
    modules = (torch, torch.special, torch.nn.functional)
    library = ("torch", torch)
    spelled = definitions(
        {
            "var(x, axis=None, correction=0)": "torch.var(x, axis, correction=correction)",
            "std(x, axis=None, correction=0)": "torch.std(x, axis, correction=correction)",
            "imag(x)": "torch.imag(x) if x.is_complex() else torch.zeros_like(x)",
            "argsort(x, axis)": "torch.argsort(x, dim=axis, stable=True)",
            "sort(x, axis)": "torch.sort(x, axis).values",
            "flip(x, axis)": "torch.flip(x, (axis,))",
            "vector_norm(x, axis, ord=2)": "torch.linalg.vector_norm(x, ord, axis)",
            "layer_norm(x, axis=-1, eps=1e-5)": "torch.layer_norm(x, x.shape[axis:], eps=eps)",
            "rms_norm(x, axis)": "torch.rms_norm(x, x.shape[axis:])",
        }
    )

    def __init__(self) -> None:
        super().__init__()
        self.renamed = {
            "equal": torch.eq,
            "max": torch.amax,
            "min": torch.amin,
            "sign": torch.sgn,
            "bitwise_invert": torch.bitwise_not,
            "cumulative_sum": torch.cumsum,
            "cumulative_prod": torch.cumprod,
            "log_sigmoid": torch.nn.functional.logsigmoid,
        }

    def convert(self, array: NDArray[Any]) -> Any:
        return torch.tensor(array)

    def to_numpy(self, result: Any) -> NDArray[Any]:
        return super().to_numpy(result.numpy(force=True))

    def leaf(self, array: Any) -> Any:
        return array.detach().requires_grad_()


class Compiled(Eager):
    """One compilation serves every size of a case: the length of the first axis is left open."""

    def __init__(self) -> None:
        super().__init__()
        self._compiled: dict[tuple[str, ...], Any] = {}

    def prepare(self, case: Case) -> Call:
        key = (case.suite, case.name, case.dtype)
        if key not in self._compiled:
            self._compiled[key] = torch.compile(self.program(case)["f"], fullgraph=True)
        arrays = {name: array.detach() for name, array in self.arrays(case).items()}
        shape = arrays[case.arguments[0]].shape
        for name in case.arguments:
            arrays[name].requires_grad_(case.mode != "call")
            if arrays[name].shape == shape:
                torch._dynamo.maybe_mark_dynamic(arrays[name], 0)
        if case.mode == "gradient":
            return backward(self._compiled[key], arrays)
        return Call(applied(case), {"f": self._compiled[key], **arrays})
