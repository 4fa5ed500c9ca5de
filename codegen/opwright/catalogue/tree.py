"""From libyaml's events to a tree of nodes, with aliases, merge keys and the limits on both.

libyaml's own composer recurses in C, so deep nesting would crash it. This one keeps a stack.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from ..diagnostics import did_you_mean, quoted
from .source import MAX_BYTES, Node, Source

MAX_OPS = 20_000
MAX_DEPTH = 100

QUOTE_IT = "put the text in single quotes, or on its own lines after '|'"
TOO_DEEP = f"lists and mappings are nested deeper than the limit of {MAX_DEPTH}", "flatten them"

_CORE = "tag:yaml.org,2002:"
_CORE_TAGS = {_CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map")}


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not been read."""

    event: Any
    expansion: int  # the characters that aliases had added when it began
    is_ops: bool = False
    items: list[Node] = field(default_factory=list)
    height: int = 0


def compose(source: Source, text: str, lost_anchors: set[str]) -> Node:
    """Parses the source's text, or a copy with parts and their anchors blanked out.

    Raises `yaml.YAMLError` for a syntax error.
    """
    composer = _Composer(source)
    composer.anchors = dict.fromkeys(lost_anchors, (Node("", 0, 0, damaged=True), 0, 0))
    return composer.run(text)


class _Composer:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.stack = [_Open(None, 0)]
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # each with its size and height
        self.expansion = 0

    def run(self, text: str) -> Node:
        stack = self.stack
        event: Any
        for event in iter(yaml.CSafeLoader(text).get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                node = Node(event.value, event.start_mark.index, event.end_mark.index, event.style)
                if event.anchor or event.tag:
                    self._label(node, event, 0, 0)
                stack[-1].items.append(node)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self._open(event)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close(event)
            elif kind is yaml.AliasEvent:
                self._alias(event)
        documents = [each for each in stack[0].items if not each.is_null]
        if len(documents) > 1:
            message = "a catalogue is one YAML document, but a second one starts here"
            self.source.report(documents[1], message, "remove the '---' above it")
        return documents[0] if documents else Node("", 0, 0)

    def _open(self, event: Any) -> None:
        siblings = self.stack[-1].items
        self._check_depth(event, 1)
        is_ops = len(self.stack) == 2 and bool(siblings) and siblings[-1].value == "ops"
        if self.stack[-1].is_ops and len(siblings) > 2 * MAX_OPS:
            check_op_count(self.source, siblings[::2])
        self.stack.append(_Open(event, self.expansion, is_ops))

    def _close(self, event: Any) -> None:
        closed = self.stack.pop()
        items, flow = closed.items, closed.event.flow_style
        faults = len(self.source.faults)
        value: Any
        if type(event) is yaml.MappingEndEvent:
            value = self._mapping(self._rejoin_values(items) if flow else items)
        else:
            value = self._rejoin_items(items) if flow else items
        node = Node(value, closed.event.start_mark.index, event.end_mark.index)
        node.damaged = len(self.source.faults) > faults or any(each.damaged for each in items)
        if closed.event.anchor or closed.event.tag:
            self._label(node, closed.event, self.expansion - closed.expansion, closed.height + 1)
        self._add(node, closed.height + 1)

    def _add(self, node: Node, height: int) -> None:
        parent = self.stack[-1]
        parent.items.append(node)
        parent.height = max(parent.height, height)

    def _label(self, node: Node, event: Any, expansion: int, height: int) -> None:
        if event.anchor:
            self.anchors[event.anchor] = node, node.end - node.start + expansion, height
        if event.tag == _CORE + "str" and node.is_plain:
            node.style = "!"
        elif event.tag and event.tag not in _CORE_TAGS:
            node.damaged = True
            self.source.report(node, "YAML reads text that starts with '!' as a tag", QUOTE_IT)

    def _alias(self, event: Any) -> None:
        start, end = event.start_mark.index, event.end_mark.index
        if event.anchor not in self.anchors:
            node = Node("", start, end, damaged=True)
            self.source.report(
                node,
                f"YAML reads {quoted('*' + event.anchor)} as an alias, and no such anchor ends "
                "before it",
                did_you_mean(event.anchor, list(self.anchors)[-50:], QUOTE_IT),
            )
            self._add(node, 0)
            return
        node, size, height = self.anchors[event.anchor]
        self._check_depth(event, height)
        self.expansion += size
        if len(self.source.text) + self.expansion > MAX_BYTES:
            raise self.source.refusal(
                self.source.span(start, end),
                "with its aliases expanded, the file is larger than the limit of 16 MiB",
                "use fewer aliases, or split the catalogue",
            )
        self._add(node, height)

    def _check_depth(self, event: Any, height: int) -> None:
        if len(self.stack) - 1 + height > MAX_DEPTH:
            span = self.source.span(event.start_mark.index, event.end_mark.index)
            raise self.source.refusal(span, *TOO_DEEP)

    def _mapping(self, items: list[Node]) -> dict[str, tuple[Node, Node]]:
        pairs: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if type(key.value) is not str:
                self.source.report(key, "YAML reads this list or mapping as a key", QUOTE_IT)
            elif key.value in pairs:
                message = f"{quoted(key.value)} is written twice"
                self.source.report(key, message, "remove or rename one", pairs[key.value][0])
            elif key.value == "<<" and key.is_plain:
                self._merge(merged, key, value)
            else:
                pairs[key.value] = key, value
        return merged | pairs if merged else pairs

    def _merge(self, merged: dict[str, tuple[Node, Node]], key: Node, value: Node) -> None:
        for each in value.value if type(value.value) is list else [value]:
            if type(each.value) is dict:
                for name, pair in each.value.items():
                    merged.setdefault(name, pair)
            elif not each.damaged:
                self.source.report(key, "'<<' merges only mappings", "write '<<: *anchor'")

    def _rejoin_values(self, items: list[Node]) -> list[Node]:
        """In `{x: clip(dout, -1, 1)}`, the pieces after a comma have become keys with no value."""
        kept: list[Node] = []
        ends: dict[int, int] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            keyed = value.value != "" or ":" in self.source.text[key.end : value.end]
            if not keyed and kept and kept[-1].is_plain and kept[-1].value:
                ends[len(kept) - 1] = key.end
            else:
                kept += key, value
        return self._rejoined(kept, ends)

    def _rejoin_items(self, items: list[Node]) -> list[Node]:
        """In `[f(a, b) == f(b, a)]`, the pieces are items whose parentheses do not match."""
        kept: list[Node] = []
        ends: dict[int, int] = {}
        depth = 0
        for item in items:
            if depth > 0:
                ends[len(kept) - 1] = item.end
            else:
                kept.append(item)
            if item.is_plain:
                depth = max(depth + item.value.count("(") - item.value.count(")"), 0)
        return self._rejoined(kept, ends)

    def _rejoined(self, kept: list[Node], ends: dict[int, int]) -> list[Node]:
        for index, end in ends.items():
            start = kept[index].start
            kept[index] = Node(self.source.text[start:end], start, end, damaged=True)
            self.source.report(
                kept[index],
                "inside {...} or [...], YAML splits this text at its commas",
                "put it in quotes, or write it in block style, on a line of its own",
            )
        return kept


def check_op_count(source: Source, keys: list[Node]) -> None:
    if len(keys) > MAX_OPS:
        message = f"the catalogue has more ops than the limit of {MAX_OPS:,}"
        raise source.refusal(source.at(keys[MAX_OPS]), message, "split it into several packages")
