"""From an entry's inputs, params, outputs and dtype rules to its signature."""

from dataclasses import replace
from typing import Any

from opwright_runtime import dtypes
from opwright_runtime.params import Param
from opwright_runtime.signature import Input, Output, Signature

from ..diagnostics import quoted
from .forms import BAD, Item, choices
from .keys import PARAM
from .names import check_name
from .source import Node, Source
from .values import DATA

_DTYPE = Param("dtype", "dtype"), "The dtype to compute in. By default, promotion decides."
# The params that a fold gains, each with its doc.
GAINED = {
    "reduce": (
        (Param("axis", "axes"), "The axis or axes to reduce. By default, all of them."),
        _DTYPE,
        (Param("keepdims", "bool", False), "Whether the reduced axes stay, with length 1."),
    ),
    "scan": (
        (Param("axis", "axis"), "The axis to run along. It may be left out for a 1-d input."),
        _DTYPE,
        (Param("include_initial", "bool", False), "Whether the result starts with the identity."),
    ),
}
_INFERRED = {bool: "bool", int: "int", float: "float", complex: "scalar"}


def read_signature(
    source: Source, name: str, node: Node, fields: dict[str, Any]
) -> tuple[Signature, dict[str, str]]:
    """The signature and its arguments' docs, which are of use only if no fault was reported."""
    inputs, params, outputs = (_items(fields, key) for key in ("inputs", "params", "outputs"))
    _check_names(source, inputs, params, outputs, "kernel" in fields)
    docs: dict[str, str] = {}
    declared = [_param(source, each, item, docs) for each, item in params.items()]
    for gained, doc in next((each for fold, each in GAINED.items() if fold in fields), ()):
        if gained.name not in params:
            declared.append(gained)
            docs[gained.name] = doc
            if clash := inputs.get(gained.name) or outputs.get(gained.name):
                message = f"'{gained.name}' is a param that this entry gains from its body"
                source.report(clash.key, message, "choose another name")
    supported = fields.get("dtypes", dtypes.FLOATING)
    if supported == ():
        source.report(node.value["dtypes"][0], f"op {quoted(name)} has no dtypes", "name some")
    supported = () if supported is BAD else supported
    inexact = all(dtypes.rank(each) >= dtypes.rank(float) for each in supported)
    signature = Signature(
        name,
        tuple(Input(each, **_details(each, item, docs)) for each, item in inputs.items()),
        tuple(declared),
        tuple(Output(each, **_details(each, item, docs)) for each, item in outputs.items())
        or (Output(),),
        supported,
        fields.get("promote", "to_float" if inexact else "common"),
        fields.get("result", "same"),
        fields.get("broadcast", "none" if "shape" in fields else "numpy"),
        fields.get("effect"),
    )
    _check_details(source, signature, inputs, outputs)
    return signature, docs


def _items(fields: dict[str, Any], key: str) -> dict[str, Item]:
    items = fields.get(key, BAD)
    return {} if items is BAD else dict(items)


def _details(name: str, item: Item, docs: dict[str, str]) -> dict[str, Any]:
    written = {} if item.value is None or item.value is BAD else item.value
    details = {key: value for key, value in written.items() if value is not BAD}
    if "doc" in details:
        docs[name] = details.pop("doc")
    return details


def _check_names(
    source: Source,
    inputs: dict[str, Item],
    params: dict[str, Item],
    outputs: dict[str, Item],
    is_kernel: bool,
) -> None:
    reserved = {"dout": "it is reserved for the gradient that flows into the result"}
    for name in outputs:
        reserved[f"d{name}"] = f"it is reserved for the gradient of the output {quoted(name)}"
    underscore = "names that start with '_' are reserved"
    for name, item in outputs.items():
        reason = underscore if name.startswith("_") else reserved.get(name)
        check_name(source, item.key, "an output", reason)
    reserved |= dict.fromkeys(outputs, "an output has that name")
    reserved["out"] = "it is reserved for the result"
    if is_kernel:
        reserved["np"] = "it stands for NumPy in a kernel"
    for noun, items in (("an input", inputs), ("a param", params)):
        for name, item in items.items():
            reason = underscore if name.startswith("_") else reserved.get(name)
            check_name(source, item.key, noun, reason)
    for name in inputs.keys() & params.keys():
        first, second = sorted((inputs[name].key, params[name].key), key=lambda key: key.start)
        source.report(second, f"{quoted(name)} is both an input and a param", "rename one", first)


def _check_details(
    source: Source, signature: Signature, inputs: dict[str, Item], outputs: dict[str, Item]
) -> None:
    starred = False
    for each in signature.inputs:
        key, what = inputs[each.name].key, f"input {quoted(each.name)}"
        if each.dtypes == ():
            source.report(key, f"{what} has no dtypes", "name some, or leave 'dtypes' out")
        if each.variadic == "star":
            if starred or each.keyword:
                message = f"{what} cannot be 'star', since it is taken by keyword"
                source.report(key, message, "write 'variadic: list'")
            starred = True
    for output in signature.outputs:
        if output.variadic and len(outputs) > 1:
            message = f"the variadic output {quoted(output.name)} must be the only output"
            source.report(outputs[output.name].key, message, "remove the others")


def _param(source: Source, name: str, item: Item, docs: dict[str, str]) -> Param:
    what, node = f"param {quoted(name)}", item.value
    fields = PARAM.read(source, node, what) if type(node.value) is dict else {"default": node}
    if "doc" in fields:
        docs[name] = fields["doc"]
    kind, default = fields.get("type"), fields.get("default")
    unknown = Param(name, "any")
    if kind is BAD or default is BAD:
        return unknown
    if kind == ():
        source.report(item.key, f"{what} has no strings to choose from", "list them in 'type'")
        return unknown
    if default is None:
        if kind is None:
            source.report(item.key, f"{what} has no type and no default", "add 'type: float'")
        return Param(name, kind or "any", required=True)
    value = DATA.read(source, default, what)
    if value is BAD:
        return unknown
    param = Param(name, kind or _infer(value), value)
    value = param_value(source, param, default, value, f"the default of {what}")
    return unknown if value is BAD else replace(param, default=value)


def _infer(value: Any) -> str:
    if isinstance(value, list) and all(type(each) is int for each in value):
        return "ints"
    return _INFERRED.get(type(value), "any")


def param_value(source: Source, param: Param, node: Node, value: Any, what: str) -> Any:
    """What was read from a node, as a value of a param. A dtype stays a name."""
    if value is None and param.admits_none:
        return None
    options = dtypes.ALL if param.type == "dtype" else param.type
    if isinstance(options, tuple):
        if node.value in options:
            return node.value
        hint = choices(node.value if node.is_scalar else "", options)
    else:
        try:
            return param.convert(_frozen(value), "")
        except (TypeError, ValueError, OverflowError, IndexError):
            hint = "remove the quotes" if node.style else "change the value, or the param's type"
    source.report(node, f"{what} must be {param.kind.expected}", hint)
    return BAD


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
