"""The text of a formula as a Python syntax tree, with each part's place in the catalogue."""

import ast
import warnings
from itertools import accumulate

from ..catalogue.model import Text
from ..diagnostics import Span, fault
from .nodes import MAX_DEPTH

TOO_DEEP = f"is nested more than {MAX_DEPTH} deep"
_LONGEST_RUN = 200


class Source:
    def __init__(self, text: Text, what: str) -> None:
        """`what` names the text in messages, as "the formula of 'swish'"."""
        self.text = text
        self.what = what
        self.code = text.value.lstrip()
        self._lines = self.code.replace("\r", "\n").split("\n")
        self._encoded = [line.encode(errors="replace") for line in self._lines]
        skipped = len(text.value) - len(self.code)
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=skipped))

    def statements(self) -> list[ast.stmt]:
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(self.code).body
        except (RecursionError, MemoryError):
            raise fault(self.text.span, f"{self.what} {TOO_DEEP}", "name its parts") from None
        except ValueError as error:
            raise fault(self.text.span, f"{self.what} cannot be read: {error}") from None
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self._lines)) - 1
            column = min(max((error.offset or 1) - 1, 0), max(len(self._lines[line]) - 1, 0))
            span = self.text.locate(self._starts[line] + column, 1)
            if "too many nested" in error.msg:
                raise fault(span, f"{self.what} {TOO_DEEP}", "name its parts") from None
            raise fault(span, f"{error.msg} in {self.what}", self._syntax_hint()) from None
        if not body:
            raise fault(self.text.span, f"{self.what} is empty", "write an expression")
        return body

    def check_function_body(self) -> None:
        """For Python code: it must compile inside a function, and give a value."""
        body = self.statements()
        if not isinstance(body[-1], ast.Expr) and "return" not in self.code:
            raise fault(self.span(body[-1]), f"{self.what} gives no result", "end it with one")
        function = ast.parse("def body(): pass")
        vars(function.body[0])["body"] = body
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(function, "", "exec")
        except (SyntaxError, RecursionError) as error:
            raise fault(self.text.span, f"{error.args[0]} in {self.what}") from None

    def _syntax_hint(self) -> str:
        if "&&" in self.code or "||" in self.code or "?" in self.code:
            return "formulas are Python: write 'and', 'or' and 'a if condition else b'"
        if len(self._lines) < 3 and " = " in self.code:
            return "for several lines, start the formula with '|' and give each its own line"
        return "formulas are Python expressions, such as '2 * x ** 2'"

    def span(self, tree: ast.expr | ast.stmt | ast.keyword) -> Span:
        line = self._encoded[tree.lineno - 1]
        end = tree.end_col_offset if tree.end_lineno == tree.lineno else None
        before = len(line[: tree.col_offset].decode())
        length = len(line[tree.col_offset : end].decode())
        return self.text.locate(self._starts[tree.lineno - 1] + before, length)

    def between(self, first: ast.expr, last: ast.expr) -> str:
        """The text from the start of one part to the end of another, if it is a short run."""
        start, end = first.col_offset, last.end_col_offset or 0
        if first.lineno != last.end_lineno or end - start > _LONGEST_RUN:
            return ""
        return self._encoded[first.lineno - 1][start:end].decode()


def code_lines(text: Text) -> list[str]:
    """An entry's Python, which returns the value of its last line."""
    code = text.value.strip()
    last = ast.parse(code).body[-1]
    lines = code.replace("\r", "\n").split("\n")
    if isinstance(last, ast.Expr):
        line = lines[last.lineno - 1].encode()
        lines[last.lineno - 1] = (
            line[: last.col_offset] + b"return " + line[last.col_offset :]
        ).decode()
    return lines
