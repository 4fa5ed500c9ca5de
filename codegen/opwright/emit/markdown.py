"""Makes a user's text safe in Markdown: prose stays text, and code stays code."""

import re

_CODE_SPAN = re.compile(r"(?<!`)(?:``([^`\n]+)``|`([^`\n]+)`)(?!`)")
# An underscore inside a word is plain, and some marks count only where they start a line.
_MARKUP = re.compile(r"[\\`*\[\]{}|~$#&<>]|(?<![^\W_])_|_(?![^\W_])|^[-+=:%(]", re.MULTILINE)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "~": "&#126;", "$": "&#36;", "|": "&#124;"}


def prose(text: str) -> str:
    """Paragraphs stay paragraphs, and a span in backticks stays code."""
    text = "\n".join(line.strip() for line in text.strip().splitlines())
    pieces, end = [], 0
    for span in _CODE_SPAN.finditer(text):
        pieces += [_escaped(text, end, span.start()), code(span[1] or span[2])]
        end = span.end()
    return re.sub(
        r"(?m)^(\d+)(?=[.)])", r"\1\\", "".join([*pieces, _escaped(text, end, len(text))])
    )


def line(text: str) -> str:
    """Prose for a heading, a list item or a table cell."""
    return prose(" ".join(text.split()))


def _escaped(text: str, start: int, end: int) -> str:
    pieces = []
    for mark in _MARKUP.finditer(text, start, end):
        pieces += [text[start : mark.start()], _ENTITIES.get(mark[0], f"\\{mark[0]}")]
        start = mark.end()
    return "".join([*pieces, text[start:end]])


def code(text: str) -> str:
    text = " ".join(each.strip() for each in text.splitlines())
    ticks, padding = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{padding}{text}{padding}{ticks}"


def block(text: str, language: str = "python") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
