"""What `opwright_ops` exports besides its ops: for each module of the runtime, the names in it."""

from collections.abc import Mapping

from .dtypes import ALL

EXPORTS: Mapping[str, tuple[str, ...]] = {
    "autograd.conversion": ("asarray", "from_dlpack"),
    "autograd.modes": ("enable_grad", "is_grad_enabled", "no_grad"),
    "autograd.tensor": ("Tensor",),
    "autograd.transforms": ("grad", "hessian", "jacobian", "jvp", "value_and_grad", "vjp"),
    "constants": (*ALL, "e", "inf", "nan", "newaxis", "pi"),
    "graph": ("Graph", "Var", "make_graph"),
    "inspection": (
        *("__array_api_version__", "__array_namespace_info__", "broadcast_shape"),
        *("broadcast_shapes", "can_cast", "finfo", "iinfo", "isdtype", "result_type"),
    ),
}
