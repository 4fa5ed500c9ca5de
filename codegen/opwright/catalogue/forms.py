"""The forms that a value may take: each reads a node, and describes itself in JSON Schema."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple, TypeAlias

from ..diagnostics import did_you_mean, quoted
from .names import normal
from .source import Node, Source
from .tree import QUOTE_IT

Schema: TypeAlias = dict[str, Any]

# Stands for a value whose fault has been reported.
BAD: Final[Any] = object()

SCALAR_TYPES = ["string", "number", "boolean"]


class Form:
    """Reports each fault of a node to the source. `what` names the node in messages."""

    kinds: tuple[type, ...] = (str,)  # of a node's value
    expected = "text"

    def read(self, source: Source, node: Node, what: str) -> Any:
        kind = type(node.value)
        if kind is str and node.damaged:
            return BAD
        if kind in self.kinds:
            return self.convert(source, node, what)
        if not node.damaged:
            found = _shown(node)
            message = f"{what} must be {self.expected}, not {found}"
            source.report(node, message, self.remedy(source, node))
        return BAD

    def remedy(self, source: Source, node: Node) -> str:
        if str in self.kinds and source.text.startswith(("[", "{", "-"), node.start):
            return QUOTE_IT
        if node.is_scalar and dict in self.kinds:
            return "write each 'key: value' on an indented line, with a space after the colon"
        if dict in self.kinds:
            return "write one 'name: value' on each line, with no '- ' before it"
        return f"write {self.expected}"

    def convert(self, source: Source, node: Node, what: str) -> Any:
        raise NotImplementedError

    def schema(self) -> Schema:
        raise NotImplementedError


def _shown(node: Node) -> str:
    if not node.is_scalar:
        return "a list" if type(node.value) is list else "a mapping"
    return quoted(node.value) if node.value else "empty"


def choices(word: str, options: Iterable[str]) -> str:
    names = list(options)
    # 'float' is nearer in spelling to 'float64', but 'floating' is listed first and is meant.
    completed = [name for name in names if len(word) > 2 and name.startswith(word)]
    if completed:
        return f"did you mean '{completed[0]}'?"
    return did_you_mean(word, names, f"choose from: {', '.join(names)}")


class Word(Form):
    """One of a fixed set of words."""

    def __init__(self, noun: str, options: Iterable[str]) -> None:
        self.noun, self.options = noun, tuple(options)
        self.expected = f"the name of a {noun}"

    def convert(self, source: Source, node: Node, what: str) -> Any:
        if node.value in self.options:
            return node.value
        message = f"unknown {self.noun} {quoted(node.value)} in {what}"
        source.report(node, message, choices(node.value, self.options))
        return BAD

    def schema(self) -> Schema:
        return {"enum": list(self.options)}


class Spelled(Form):
    """Text that must match a pattern."""

    def __init__(self, expected: str, pattern: str, example: str) -> None:
        self.expected, self.pattern, self.example = expected, pattern, example

    def convert(self, source: Source, node: Node, what: str) -> Any:
        if re.fullmatch(self.pattern, node.value.strip(), re.ASCII):
            return node.value.strip()
        message = f"{what} must be {self.expected}, not {_shown(node)}"
        source.report(node, message, f"write it like '{self.example}'")
        return BAD

    def schema(self) -> Schema:
        return {"type": ["string", "number"], "pattern": f"^(?:{self.pattern})$"}


class ListOf(Form):
    """With `bare`, one item may stand alone."""

    expected = "a list"

    def __init__(self, item: Form, *, bare: bool = False) -> None:
        self.item, self.bare = item, bare
        self.kinds = (list, str) if bare else (list,)

    def remedy(self, source: Source, node: Node) -> str:
        return "write [a, b], or one '- item' on each line"

    def convert(self, source: Source, node: Node, what: str) -> Any:
        nodes = node.value if type(node.value) is list else [node]
        items = tuple(self.item.read(source, each, what) for each in nodes)
        return BAD if any(each is BAD for each in items) else items

    def schema(self) -> Schema:
        listed = {"type": "array", "items": self.item.schema()}
        return {"anyOf": [listed, self.item.schema()]} if self.bare else listed


class Either(Form):
    """Picks among forms by whether the node is a scalar, a list or a mapping."""

    def __init__(self, expected: str, *forms: Form) -> None:
        self.expected, self.forms = expected, forms
        self.kinds = tuple(kind for form in forms for kind in form.kinds)

    def convert(self, source: Source, node: Node, what: str) -> Any:
        form = next(form for form in self.forms if type(node.value) in form.kinds)
        return form.convert(source, node, what)

    def schema(self) -> Schema:
        return {"anyOf": [form.schema() for form in self.forms]}


@dataclass(frozen=True)
class Field:
    form: Form
    description: str
    required: bool = False
    takes_null: bool = False  # otherwise, an optional key with no value counts as left out

    def schema(self) -> Schema:
        schema = self.form.schema()
        if not self.required and not self.takes_null:
            schema = {"anyOf": [schema, {"type": "null"}]}
        return {"description": self.description, **schema}


class Record(Form):
    """A mapping with known keys, read into a dict. A value with a fault is BAD in it.

    An unknown key makes the key that it resembles BAD, so that its absence is no second fault.
    """

    kinds = (dict,)
    expected = "a mapping"

    def __init__(self, fields: Mapping[str, Field], hints: Mapping[str, str] | None = None) -> None:
        self.fields = fields
        self.hints = hints or {}  # from a key that authors try, to the one that they mean
        self.required = [name for name, field in fields.items() if field.required]

    def convert(self, source: Source, node: Node, what: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, (key, value) in node.value.items():
            field = self.fields.get(name)
            if field is None:
                hint = choices(self.hints.get(name, name), self.fields)
                source.report(key, f"unknown key {quoted(name)} in {what}", hint)
                for meant in self.fields:
                    if f"'{meant}'" in hint:
                        values.setdefault(meant, BAD)
            elif field.required or field.takes_null or not value.is_null or value.damaged:
                values[name] = field.form.read(source, value, f"'{name}' of {what}")
        for name in self.required:
            if name not in values:
                values[name] = BAD
                if not node.damaged:
                    first = next((key for key, _ in node.value.values()), node)
                    hint = f"add '{name}:'. {self.fields[name].description}"
                    source.report(first, f"{what} has no '{name}'", hint)
        return values

    def schema(self) -> Schema:
        return {
            "type": "object",
            "properties": {name: field.schema() for name, field in self.fields.items()},
            "required": self.required,
            "additionalProperties": False,
        }


class Item(NamedTuple):
    """One of the things that a `Named` holds."""

    key: Node
    value: Any


class Named(Form):
    """A mapping from the author's names to values, read into a dict of items.

    With `listed`, it may be a list of names or one name, whose values are None.
    """

    def __init__(self, noun: str, value: Form, *, listed: bool = False) -> None:
        self.noun, self.value, self.listed = noun, value, listed
        self.kinds = (dict, list, str) if listed else (dict,)
        self.expected = f"a mapping with a key for each {noun}"

    def convert(self, source: Source, node: Node, what: str) -> Any:
        pairs: Sequence[tuple[Node, Node | None]]
        if type(node.value) is dict:
            pairs = list(node.value.values())
        else:
            pairs = [(each, None) for each in ([node] if node.is_scalar else node.value)]
        items: dict[str, Item] = {}
        for key, value in pairs:
            if not key.is_scalar:
                hint = "to say more of each, drop the '- ' and write 'name: ...'"
                source.report(key, f"{what} must list only names", hint)
                return BAD
            name = normal(key.value)
            if name in items:
                message = f"{self.noun} {quoted(name)} is written twice"
                source.report(key, message, "remove or rename one", items[name].key)
            elif value is None or (self.listed and value.is_null):
                items[name] = Item(key, None)
            else:
                items[name] = Item(
                    key, self.value.read(source, value, f"{self.noun} {quoted(name)}")
                )
        return items

    def schema(self) -> Schema:
        if not self.listed:
            return {"type": "object", "additionalProperties": self.value.schema()}
        # YAML 1.1 tools read names such as `on` and `no` as booleans.
        name = {"type": ["string", "boolean"]}
        value = {"anyOf": [self.value.schema(), {"type": "null"}]}
        mapping = {"type": "object", "additionalProperties": value}
        return {"anyOf": [{"type": "array", "items": name}, mapping, name]}


class Mapped(Form):
    """Another form, with a function applied to what it reads."""

    def __init__(self, form: Form, function: Callable[[Any], Any]) -> None:
        self.form, self.function = form, function
        self.kinds, self.expected = form.kinds, form.expected

    def convert(self, source: Source, node: Node, what: str) -> Any:
        value = self.form.convert(source, node, what)
        return BAD if value is BAD else self.function(value)

    def schema(self) -> Schema:
        return self.form.schema()


class Deferred(Form):
    """Keeps the node, for a reader that needs the rest of the entry to judge it."""

    def __init__(self, form: Form) -> None:
        self.form = form

    def read(self, source: Source, node: Node, what: str) -> Node:
        return node

    def schema(self) -> Schema:
        return self.form.schema()
