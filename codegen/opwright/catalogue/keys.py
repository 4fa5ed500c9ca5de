"""The keys of the format, declared once for both the loader and the JSON Schema."""

from typing import Any

from opwright_runtime import dtypes
from opwright_runtime.params import TYPES

from .forms import (
    BAD,
    Deferred,
    Either,
    Field,
    Form,
    ListOf,
    Mapped,
    Named,
    Record,
    Schema,
    Spelled,
    Word,
)
from .model import Gradient
from .source import Node, Source
from .values import (
    DATA,
    DTYPE_KEY,
    FLAG,
    NUMBER,
    ByDtype,
    Code,
    Expression,
    Prose,
    Split,
    Typed,
    Verbatim,
)

FORMAT = 1
BODIES = ("formula", "kernel", "reduce", "scan")

_PROSE = Prose()
_FORMULA = Expression()
_FORMULAS = ByDtype(_FORMULA)
_CODE = ByDtype(Code())
_RESULT = Word("result dtype", ("same", "real", *dtypes.ALL))


def _expand(keys: tuple[str, ...]) -> tuple[str, ...]:
    members = {member for key in keys for member in dtypes.GROUPS.get(key, (key,))}
    return tuple(each for each in dtypes.ALL if each in members)


_DTYPES = Mapped(ListOf(DTYPE_KEY, bare=True), _expand)


def _described(noun: str, **fields: Field) -> Form:
    """Names, each with nothing, with its doc, or with a record."""
    record = Record({"doc": Field(_PROSE, f"What the {noun} is."), **fields})
    value = Either("prose or a mapping", Mapped(_PROSE, lambda doc: {"doc": doc}), record)
    return Named(noun, value, listed=True)


_INPUTS = _described(
    "input",
    dtypes=Field(_DTYPES, "Dtypes of its own, which keep it out of promotion."),
    optional=Field(FLAG, "Whether a call may leave it out, which makes it None."),
    keyword=Field(FLAG, "Whether it is taken only by keyword."),
    variadic=Field(Word("variadic kind", ("list", "star")), "Many arrays: in a list, or as *args."),
)

_OUTPUTS = _described(
    "output",
    dtype=Field(_RESULT, "Overrides 'result' for this output."),
    variadic=Field(FLAG, "Whether it is a sequence of arrays."),
)

PARAM = Record(
    {
        "type": Field(
            Either("a type or a list of strings", Word("param type", TYPES), ListOf(Verbatim())),
            "The name of a type, or the strings to choose from. Without it, the default's type.",
        ),
        "default": Field(
            Deferred(DATA), "Without it the param is required; null admits None.", takes_null=True
        ),
        "doc": Field(_PROSE, "What the param is."),
    }
)

_HEADER = Spelled("the name of a C header", r"[\w+-]+(?:[./][\w+-]+)*\.h", "gsl/gsl_sf.h")
_LIBRARY = Spelled("the name of a library, without '-l'", r"\w[\w.+-]*", "gsl")
_MODULE = Spelled("the name of a module", r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", "scipy.special")

_KERNEL = Split(
    {
        "numpy": Field(_CODE, "A NumPy expression, or statements that end in 'return'. Required."),
        "c": Field(_CODE, "A scalar C expression, or statements that end in 'return'."),
        "torch": Field(_CODE, "A PyTorch expression. By default, the function of the op's name."),
        "jax": Field(_CODE, "A JAX expression. By default, the function of the op's name."),
        "headers": Field(ListOf(_HEADER, bare=True), "Headers that the C text needs."),
        "libraries": Field(ListOf(_LIBRARY, bare=True), "Libraries that the C text needs."),
        "imports": Field(ListOf(_MODULE, bare=True), "Modules that the NumPy text needs."),
    }
)

_FOLD = Record(
    {
        "op": Field(Code(), "The associative op of two inputs to fold with.", required=True),
        "identity": Field(_FORMULAS, "The result of folding no elements."),
        "position": Field(
            FLAG, "Whether the result is the index of the first element equal to it."
        ),
    }
)

_BOUND = Split(
    {
        "value": Field(_FORMULAS, "The error allowed in the result, in ULP."),
        "grad": Field(_FORMULAS, "The error allowed in the gradients, in ULP."),
        "floor": Field(_FORMULAS, "An error is measured in ULP of max(abs(exact), floor)."),
    },
    bare="value",
)


class _GradientForm(Form):
    kinds = (str, dict)
    expected = "a formula, 'zero', 'none' or a mapping"
    python = Record({"python": Field(_CODE, "Python code that calls ops.", required=True)})

    def convert(self, source: Source, node: Node, what: str) -> Any:
        if node.value in ("zero", "none"):
            return Gradient(node.value, {})
        if node.get("python"):
            cases = self.python.convert(source, node, what)["python"]
            return BAD if cases is BAD else Gradient("python", cases)
        cases = _FORMULAS.convert(source, node, what)
        return BAD if cases is BAD else Gradient("formula", cases)

    def schema(self) -> Schema:
        return {"anyOf": [{"enum": ["zero", "none"]}, _FORMULAS.schema(), self.python.schema()]}


class _EveryGradient(Word):
    def convert(self, source: Source, node: Node, what: str) -> Any:
        if node.value in self.options:
            return Gradient(node.value, {})
        hint = "name the input on a line below, as 'x: dout * ...', or write 'zero' or 'none'"
        source.report(node, f"{what} does not say which input it is for", hint)
        return BAD


_GRAD = Either(
    "'zero', 'none' or a mapping from inputs to formulas",
    _EveryGradient("gradient", ("zero", "none")),
    Named("gradient", _GradientForm()),
)

_EXAMPLE = Record(
    {
        "args": Field(ListOf(Deferred(DATA)), "The inputs' values, in their order."),
        "params": Field(Named("param", Deferred(DATA)), "The params' values, by name."),
        "out": Field(Deferred(DATA), "The result, to the digits that matter.", required=True),
    },
    {"inputs": "args", "kwargs": "params", "result": "out", "expect": "out", "output": "out"},
)

ENTRY = Record(
    {
        "doc": Field(_PROSE, "Prose whose first sentence is the summary.", required=True),
        "inputs": Field(_INPUTS, "The array arguments: names, each with its doc or its details."),
        "params": Field(
            Named("param", Deferred(Either("a default or a mapping", DATA, PARAM))),
            "The plain arguments: each name with its default, or with {type, default, doc}.",
        ),
        "outputs": Field(_OUTPUTS, "The names of the results. By default, [out]."),
        "broadcast": Field(
            Word("broadcast rule", ("numpy", "same_shape", "scalar", "none")),
            "The input shapes that are accepted. By default numpy, or none with 'shape'.",
        ),
        "shape": Field(Code(), "A gufunc signature such as (c),()->(), or a call of a shape rule."),
        "dtypes": Field(_DTYPES, "The dtypes or groups that it computes in. By default, floating."),
        "promote": Field(
            Word("promotion rule", dtypes.PROMOTIONS),
            "How the inputs reach one dtype. By default common, or to_float for inexact dtypes.",
        ),
        "result": Field(_RESULT, "What the body's value is cast to. By default, same."),
        "formula": Field(_FORMULAS, "The body, in Python syntax: assignments, then the result."),
        "kernel": Field(_KERNEL, "The body, as source code for each target."),
        "reduce": Field(_FOLD, "The body, as a reduction. Gains axis, dtype and keepdims."),
        "scan": Field(_FOLD, "The body, as a running fold. Gains axis, dtype and include_initial."),
        "grad": Field(_GRAD, "Each input's gradient, from 'dout'. By default, it is derived."),
        "surrogate": Field(FLAG, "Whether 'grad' differs from the derivative on purpose."),
        "reference": Field(_FORMULAS, "The mathematical definition. It may call mp.NAME."),
        "ulp": Field(_BOUND, "The error allowed against the reference, or {value, grad, floor}."),
        "domain": Field(_FORMULAS, "The condition under which tests draw and plots are made."),
        "requires": Field(_FORMULAS, "A condition that each call must meet."),
        "examples": Field(ListOf(_EXAMPLE), "Calls that the docs show and the tests run."),
        "laws": Field(ListOf(_FORMULA, bare=True), "Equations that the tests check."),
        "effect": Field(Word("side effect", ("view", "inplace", "random")), "By default, pure."),
        "aliases": Field(ListOf(Verbatim(), bare=True), "Other names for the op."),
        "group": Field(_PROSE, "The section of the docs that it belongs to."),
        "operator": Field(
            Spelled("the name of a special method", r"__[a-z]+__", "__mul__"),
            "The Tensor method that it stands behind. Standard catalogue only.",
        ),
    },
    {
        **dict.fromkeys(("description", "summary", "help"), "doc"),
        **dict.fromkeys(("args", "arguments"), "inputs"),
        **dict.fromkeys(("attrs", "attributes", "kwargs"), "params"),
        **dict.fromkeys(("expr", "expression", "body", "forward"), "formula"),
        **dict.fromkeys(("gradient", "gradients", "derivative", "backward"), "grad"),
        **dict.fromkeys(("tolerance", "rtol", "atol"), "ulp"),
    },
)

CATALOGUE = Record(
    {
        "format": Field(
            Typed(str(FORMAT), (int,), {"const": FORMAT}),
            f"The version of the format, which is {FORMAT}.",
            required=True,
        ),
        "package": Field(Verbatim(), "The name to import the ops by.", required=True),
        "doc": Field(_PROSE, "What the package is for."),
        "version": Field(
            Spelled("a version", r"\w[\w.+!-]*", "1.2.0"), "The version of the package."
        ),
        "constants": Field(Named("constant", NUMBER), "Numbers that every formula may use."),
        "ops": Field(Named("op", Deferred(ENTRY)), "The entries, by name.", required=True),
    },
    {"name": "package", "description": "doc"},
)
