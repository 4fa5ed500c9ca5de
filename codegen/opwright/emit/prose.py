"""What is said of an op's arguments and results, for its signature, its docstring and its page."""

import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from opwright_runtime import dtypes
from opwright_runtime.signature import Input

from ..catalogue.model import Entry, Example
from .rendering import literal, render

PROMOTIONS: Mapping[str, str] = {
    "common": "The inputs are promoted to their common dtype, as in NumPy 2.",
    "to_float": "The inputs are promoted to their common dtype; bool and integers go to float64.",
    "accumulate": "The inputs are promoted to their common dtype; bool and integers go to 64 bits.",
    "first": "The inputs are cast to the dtype of the first.",
    "strict": "The inputs must have one dtype.",
    "ordered": "The inputs are promoted to their common dtype; integers are compared exactly.",
    "none": "Each input keeps its dtype.",
}

BROADCASTS: Mapping[str, str] = {
    "numpy": "They are broadcast against each other.",
    "same_shape": "They must have the same shape.",
    "scalar": "Every input after the first must be a scalar.",
    "none": "",
}


@dataclass(frozen=True)
class Argument:
    name: str
    type: str  # in words
    doc: str
    default: str | None = None  # as Python source
    star: bool = False
    keyword: bool = False


def arguments(entry: Entry, scope: Collection[str] = ()) -> list[Argument]:
    """An op's arguments in the order of its Python signature."""
    signature, docs = entry.signature, entry.argument_docs
    found = [
        Argument(
            each.name,
            _input_type(each),
            docs.get(each.name, "Input array."),
            "None" if each.optional and each.variadic != "star" else None,
            star=each.variadic == "star",
            keyword=each.name not in signature.positional,
        )
        for each in signature.inputs
    ]
    found += [
        Argument(
            each.name,
            each.type if isinstance(each.type, str) else f"{{{', '.join(map(repr, each.type))}}}",
            docs.get(each.name, ""),
            None if each.required else literal(each.default, scope),
            keyword=each.name not in signature.positional,
        )
        for each in signature.params
    ]
    if signature.takes_out:
        kind = "array" if len(signature.outputs) == 1 else "tuple of arrays"
        doc = "Where to store the result. It may overlap the inputs."
        found.append(Argument("out", kind, doc, "None", keyword=True))
    return sorted(found, key=lambda each: each.keyword)


def _input_type(spec: Input) -> str:
    kind = "sequence of array_like" if spec.variadic == "list" else "array_like"
    return f"{kind} of {' or '.join(dtypes.describe(spec.dtypes))}" if spec.dtypes else kind


def parameter_list(
    entry: Entry, annotations: Mapping[str, str] | None = None, scope: Collection[str] = ()
) -> list[str]:
    """The items between the brackets of the op's `def`."""
    items: list[str] = []
    for each in arguments(entry, scope):
        if each.keyword and not any(item.startswith("*") for item in items):
            items.append("*")
        item = "*" * each.star + each.name
        if annotations:
            item += f": {annotations[each.name]}"
        if each.default is not None:
            # In a stub, an op may shadow the `float` of `float("inf")`.
            stubbed = "..." if re.search(r"\w\(", each.default) else each.default
            item += f" = {stubbed}" if annotations else f"={each.default}"
        items.append(item)
    return items


def results(entry: Entry) -> Iterator[Argument]:
    words = {"same": "the dtype computed in", "real": "the real dtype of the one computed in"}
    for each in entry.signature.outputs:
        rule = each.dtype or entry.signature.result
        doc = entry.argument_docs.get(each.name, "The result.")
        kind = "tuple of arrays" if each.variadic else "array"
        yield Argument(each.name, f"{kind} of {words.get(rule, rule)}", doc)


def split_summary(doc: str) -> tuple[str, str]:
    """The first sentence on one line, and the rest."""
    summary, *rest = re.split(r"(?<=[.!?])\s+(?![a-z])|\n\s*\n", doc.strip(), maxsplit=1)
    return " ".join(summary.split()), "".join(rest).strip()


def input_rules(entry: Entry) -> str:
    signature = entry.signature
    rules = [f"Computes in: {', '.join(dtypes.describe(signature.dtypes))}."]
    if signature.inputs:
        rules.append(PROMOTIONS[signature.promote])
    if len(signature.inputs) > 1:
        rules.append(BROADCASTS[signature.broadcast])
    return " ".join(rules).strip()


def example_call(entry: Entry, example: Example) -> str:
    signature = entry.signature
    given = [
        "*" * (spec.variadic == "star") + literal(value)
        if spec.name in signature.positional
        else f"{spec.name}={literal(value)}"
        for spec, value in zip(signature.inputs, example.args, strict=False)
    ]
    given += [f"{name}={literal(value)}" for name, value in example.params.items()]
    return f"{entry.name}({', '.join(given)})"


def example_result(written: object) -> str:
    """The expected result with the digits that the author wrote."""
    if isinstance(written, list | tuple):
        return f"[{', '.join(map(example_result, written))}]"
    return str(written).replace(".inf", "inf").replace(".nan", "nan")


def numpydoc(entry: Entry) -> str:
    summary, rest = split_summary(entry.doc)
    return render(
        "docstring.txt.j2",
        entry=entry,
        summary=summary,
        rest=rest,
        arguments=arguments(entry),
        results=list(results(entry)),
        rules=textwrap.fill(input_rules(entry), 84),
        examples=[(example_call(entry, e), example_result(e.written)) for e in entry.examples],
    )
