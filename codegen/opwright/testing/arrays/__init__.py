"""The checks that generated tests declare for an op that is not elementwise."""

from ..examples import check_examples
from ..graphs import check_graphs
from ..subject import each_dtype
from .gradients import check_forward_mode, check_gradients, check_second_order
from .layouts import check_large, check_layouts
from .signatures import check_promotion, check_refusals, check_shapes
from .subject import ArraySubject as Subject
from .values import check_fold, check_laws, check_values

__all__ = [
    "Subject",
    "check_examples",
    "check_fold",
    "check_forward_mode",
    "check_gradients",
    "check_graphs",
    "check_large",
    "check_laws",
    "check_layouts",
    "check_promotion",
    "check_refusals",
    "check_second_order",
    "check_shapes",
    "check_values",
    "each_dtype",
]
