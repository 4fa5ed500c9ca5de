"""The Markdown reference: a page for each public op, and an index of them by group."""

import re
from collections.abc import Mapping
from typing import Any

from ..catalogue.model import Entry, Fold, Formula, Kernel
from ..formula.registry import Op, Registry
from . import markdown, mathematics, prose
from .mathematics import written
from .rendering import literal, render, stem

FOLDER = "docs"
# A formula past this many characters helps no reader, and `opwright explain` still prints it.
LONGEST_SHOWN = 4000


def is_documented(op: Op) -> bool:
    return not all(name.startswith("_") for name in (op.name, *op.entry.aliases))


def op_files(op: Op) -> dict[str, str]:
    if not is_documented(op):
        return {}
    return {f"{FOLDER}/{stem(op.name)}.md": render("page.md.j2", **page_context(op))}


def catalogue_files(registry: Registry) -> dict[str, str]:
    return {f"{FOLDER}/index.md": render("index.md.j2", **index_context(registry))}


def index_context(registry: Registry) -> dict[str, Any]:
    groups: dict[str, list[Op]] = {}
    for op in filter(is_documented, registry.ops.values()):
        groups.setdefault(op.entry.group or "", []).append(op)
    if loose := groups.pop("", None):
        groups.setdefault("Other ops" if groups else "Ops", []).extend(loose)
    return {
        "md": markdown,
        "registry": registry,
        "groups": groups,
        "summary": lambda op: prose.split_summary(op.entry.doc)[0],
    }


def signature_text(entry: Entry) -> str:
    return f"{entry.name}({', '.join(prose.parameter_list(entry))})"


def page_context(op: Op) -> dict[str, Any]:
    entry, body = op.entry, op.entry.body
    gradients = mathematics.gradients(op)
    constants, helpers = _mentioned(op)
    return {
        "md": markdown,
        "op": op,
        "entry": entry,
        "signature": signature_text(entry),
        "arguments": prose.arguments(entry),
        "results": list(prose.results(entry)),
        "rules": prose.input_rules(entry),
        "formula": written(body.cases) if isinstance(body, Formula) else [],
        "kernel": written(body.numpy) if isinstance(body, Kernel) else [],
        "fold": body if isinstance(body, Fold) else None,
        "written": written,
        "constants": constants,
        "helpers": [(signature_text(e), prose.split_summary(e.doc)[0]) for e in helpers],
        "gradients": gradients,
        "longest": LONGEST_SHOWN,
        "table": mathematics.dtype_table(op.signature),
        "examples": "\n".join(
            f"{prose.example_call(entry, each)}  # {prose.example_result(each.written)}"
            for each in entry.examples
        ),
    }


def _mentioned(op: Op) -> tuple[Mapping[str, str], list[Entry]]:
    """The constants and the private ops in an op's formulas, which have no page to look up."""
    formulas = {op.formula(dtype) for dtype in op.signature.dtypes}
    formulas |= {op.gradient(n, dtype) for n in op.entry.grads for dtype in op.gradient_dtypes}
    words = {w for each in formulas if each for w in re.findall(r"\w+", each.source.code)}
    constants = op.registry.catalogue.constants
    names = sorted(words - op.arguments.keys())
    helpers = [op.registry.ops.get(name) for name in names]
    return (
        {name: literal(constants[name]) for name in names if name in constants},
        [each.entry for each in helpers if each and not is_documented(each)],
    )
