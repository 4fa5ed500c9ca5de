"""From the fields of an example to its model, checked against the op's signature."""

from typing import Any

from opwright_runtime.signature import Signature

from ..diagnostics import did_you_mean, quoted
from .arguments import param_value
from .forms import BAD, Item
from .model import Example
from .source import Node, Source
from .values import ARRAY, DATA


def read_example(
    source: Source, signature: Signature, node: Node, fields: dict[str, Any]
) -> Example | None:
    if any(each is BAD for each in fields.values()):
        return None
    what = f"an example of {quoted(signature.name)}"
    arg_nodes, out_node = fields.get("args", ()), fields["out"]
    args = tuple(ARRAY.read(source, each, f"an input in {what}") for each in arg_nodes)
    _check_args(source, signature, node.get("args") or node, arg_nodes, args)
    params = _params(source, signature, node, fields.get("params", {}))
    out = ARRAY.read(source, out_node, f"'out' of {what}")
    if out is BAD:
        return None
    outputs = signature.outputs
    if len(outputs) > 1 and not (isinstance(out, list) and len(out) == len(outputs)):
        message = f"'out' of {what} must be a list of {len(outputs)}, one for each output"
        source.report(out_node, message, f"write [{', '.join(each.name for each in outputs)}]")
    elif len(outputs) > 1 or outputs[0].variadic:
        _check_arrays(source, out_node)
    else:
        _check_array(source, out_node)
    return Example(args, params, out, _written(out_node, out))


def _check_args(
    source: Source, signature: Signature, node: Node, nodes: tuple[Node, ...], args: tuple[Any, ...]
) -> None:
    inputs = signature.inputs
    hint = f"write args: [{', '.join(each.name for each in inputs)}], with each array as a list"
    if len(args) > len(inputs) or not all(each.optional for each in inputs[len(args) :]):
        count = f"{len(inputs)} input{'' if len(inputs) == 1 else 's'}"
        message = f"{quoted(signature.name)} has {count}, but this example gives {len(args)}"
        source.report(node, message, hint)
        return
    for spec, each, value in zip(inputs, nodes, args, strict=False):
        if value is None and not spec.optional:
            source.report(each, f"input {quoted(spec.name)} is not optional", "give it a value")
        elif value is not BAD:
            (_check_arrays if spec.variadic else _check_array)(source, each)


def _check_arrays(source: Source, node: Node) -> None:
    for each in () if node.is_scalar else node.value:
        _check_array(source, each)


def _check_array(source: Source, node: Node) -> None:
    level = [node]
    while level:
        lengths = [None if each.is_scalar else len(each.value) for each in level]
        for each, length in zip(level, lengths, strict=True):
            if length != lengths[0]:
                source.report(each, "the rows of this array differ in length", "make them alike")
                return
        level = [item for each in level for item in each.value] if lengths[0] else []


def _params(
    source: Source, signature: Signature, node: Node, items: dict[str, Item]
) -> dict[str, Any]:
    declared = {each.name: each for each in signature.params}
    values = {}
    for name, (key, value_node) in items.items():
        what = f"param {quoted(name)}"
        if name not in declared:
            otherwise = "inputs go in 'args'" if name in signature.names else "remove it"
            hint = did_you_mean(name, declared, otherwise)
            source.report(key, f"{quoted(signature.name)} has no {what}", hint)
        elif (value := DATA.read(source, value_node, what)) is not BAD:
            values[name] = param_value(source, declared[name], value_node, value, what)
    for name, param in declared.items():
        if param.required and name not in items:
            message = f"this example leaves out the required param {quoted(name)}"
            source.report(node, message, f"add 'params: {{{name}: ...}}'")
    return values


def _written(node: Node, value: Any) -> Any:
    if isinstance(value, list):
        return [_written(*pair) for pair in zip(node.value, value, strict=True)]
    return node.value if type(value) in (int, float, complex) else value
