"""From a catalogue's text to its tree, with YAML's syntax errors put in plain words."""

import re
from typing import Any

import yaml

from ..diagnostics import CatalogueError, Diagnostic
from .source import MAX_BYTES, Node, Source
from .tree import QUOTE_IT, TOO_DEEP, compose

_MAX_PARSES = 50

_KEY = r"[^\s:#'\"{\[-][^:#\r\n]*:(?=\s|$)"
_VALUE = re.compile(rf" *(?:- +)*(?:{_KEY} *)?")
_GLUED = re.compile(r" *(\w+:\S.*)")
_HARD_SPACE = re.compile(r"^ *(?:\w+:)?\xa0", re.MULTILINE)
_OPS = re.compile(r"^ops:[ \t]*(?:#.*)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*+( +)", re.MULTILINE)
_OPENERS = {
    "*": "an alias",
    "&": "an anchor",
    "!": "a tag",
    "|": "the header of a block",
    ">": "the header of a block",
    "- ": "an item of a list",
    "? ": "a key",
    **dict.fromkeys("%@`,", "syntax of its own"),
}
_ALIGN = "line it up with the keys beside it"
_BLOCK = "text of several lines goes after 'key: |', indented"


def parse(source: Source) -> Node:
    """An op with a syntax error is blanked out and marked as damaged, so that the rest is read."""
    text = source.text
    errors: list[Diagnostic] = []
    broken: list[str] = []
    lost_anchors: set[str] = set()
    while True:
        source.faults = list(errors)
        try:
            root = compose(source, text, lost_anchors)
            break
        except yaml.MarkedYAMLError as error:
            start, end, message, hint = _explain(source, error)
            errors.append(Diagnostic(source.span(start, end), message, hint))
            op = _op_around(text, start)
            if op is None or len(errors) >= min(_MAX_PARSES, MAX_BYTES // len(text)):
                raise CatalogueError([*source.faults, errors[-1]]) from None
            name, start, end = op
            broken.append(name)
            lost_anchors.update(re.findall(r"&([\w-]+)", text[start:end]))
            text = text[:start] + re.sub(r"[^\r\n]", " ", text[start:end]) + text[end:]
    ops = root.get("ops")
    for name in broken:
        if ops and (entry := ops.get(name)):
            entry.damaged = True
    return root


def _op_around(text: str, offset: int) -> tuple[str, int, int] | None:
    """The name of the op whose entry holds an offset, and where that entry starts and ends."""
    ops = _OPS.search(text)
    if ops is None:
        return None
    # A line that is indented no further than an op's name ends the entry before it.
    heads = re.compile(rf"^(?:{ops[1]}(\w+):|(?:{ops[1]})?[^\s#])", re.MULTILINE)
    last, end = None, len(text)
    for head in heads.finditer(text, ops.start(1)):
        if head.end() > offset:
            end = head.start()
            break
        last = head
    if last is None or not last[1] or not text[offset:end].strip():
        return None
    return last[1], last.end(), end


def _explain(source: Source, error: Any) -> tuple[int, int, str, str]:
    """Where the cause of an error starts and ends, what it is, and how to mend it."""
    text, problem, context = source.text, error.problem or "", error.context or ""
    at = min(error.problem_mark.index, len(text))
    opened = error.context_mark.index if error.context_mark else at
    if "nesting depth" in problem:  # libyaml looks ahead, and so can meet its own limit first
        return at, at + 1, *TOO_DEEP
    if "simple key" in context:
        at = opened
    span = source.span(at, at)
    line, home = source.file.lines[span.line - 1], at - span.column + 1
    indent = len(line) - len(line.lstrip(" \t"))
    if text.startswith("\t", at) or "\t" in line[:indent]:
        tab = home + line.index("\t") if "\t" in line[:indent] else at
        return tab, tab + 1, "YAML does not allow a tab here", "indent with spaces"
    above = source.line_starts[max(span.line - 2, 0)]
    if hard := _HARD_SPACE.search(text, above, home + len(line)):
        message = "YAML reads a no-break space as text"
        return hard.end() - 1, hard.end(), message, "replace it with a plain space"
    if line.startswith("```"):
        return home, home + len(line), "a Markdown fence is not YAML", "delete this line"
    if "quoted scalar" in context:
        if "escape" in problem or "hexdecimal" in problem:
            at = max(text.rfind("\\", opened, at + 1), opened)
            message = "in double quotes, a backslash starts an escape, and this one is unknown"
            return at, at + 2, message, "use single quotes, or double the backslash"
        return opened, opened + 1, "this quote is never closed", "close it, or write it after '|'"
    if "flow" in context:
        # Stopping at the first key of a later line is the sign of a bracket left open.
        inside = opened >= home or at >= home + _value_column(line)
        if inside and at > home + indent and text.startswith(tuple("[{?:*-"), at):
            return at, at + 1, f"inside {{...}} or [...], '{text[at]}' ends plain text", QUOTE_IT
        if text.startswith(("[", "{"), opened) and "node" not in context:
            closer = "]" if text[opened] == "[" else "}"
            message = f"this '{text[opened]}' is not closed where YAML expects it to be"
            return opened, opened + 1, message, f"add the missing ',' or '{closer}', or quote text"
    if "simple key" in context:
        message = "expected 'key: value' on this line"
        return at, home + len(line), message, f"add ': ' after the key; {_BLOCK}"
    return _explain_line(source, problem, at)


def _value_column(line: str) -> int:
    """How much of a line is indentation, dashes and key."""
    found = _VALUE.match(line)
    return found.end() if found else 0


def _explain_line(source: Source, problem: str, at: int) -> tuple[int, int, str, str]:
    span = source.span(at, at)
    line, home = source.file.lines[span.line - 1], at - span.column + 1
    first, end = home + len(line) - len(line.lstrip()), home + len(line)
    start = home + _value_column(line)
    value = source.text[start:end]
    if "mapping values" in problem and at < start:
        above = source.file.lines[span.line - 2] if span.line > 1 else ""
        if glued := _GLUED.fullmatch(above):
            offset = source.line_starts[span.line - 2]
            message = "YAML reads a key with no space after its colon as text"
            return offset + glued.start(1), offset + glued.end(1), message, "add ': ' after the key"
        message = "this key is indented under text, so YAML reads it as more of that text"
        return first, at + 1, message, f"{_ALIGN}; {_BLOCK}"
    if at >= start:
        for opener, meaning in _OPENERS.items():
            if value.startswith(opener) and (start > first or opener != "- "):
                message = f"YAML reads text that starts with '{opener.strip()}' as {meaning}"
                return start, start + 1, message, QUOTE_IT
        if at > start and value.startswith(("[", "{", "'", '"')):
            message = (
                f"text that starts with {value[0]} ends where that is closed, but more follows"
            )
            return at, end, message, "write the text on its own lines after '|'"
    if "mapping values" in problem:
        return at, at + 1, "YAML reads ': ' inside plain text as the end of a key", QUOTE_IT
    if at == first and ("expected key" in problem or "expected '-'" in problem):
        return at, end, "this line does not line up with the lines before it", _ALIGN
    return at, at + 1, f"this is not valid YAML: {problem}", f"check the indentation, or {QUOTE_IT}"
