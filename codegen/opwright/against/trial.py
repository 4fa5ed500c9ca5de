"""An op, with the function of another implementation that is to be held to its entry."""

from pathlib import Path
from typing import NoReturn

from ..oracle.arrays.call import Call
from ..oracle.estimate import Array
from ..testing.arrays.subject import ArraySubject
from .backend import ForeignKernel, Raised


class Difference(Exception):
    """A property fails. The argument says how, at the simplest input that was found."""


class Trial(ArraySubject):
    def __init__(self, catalogue: Path, name: str, foreign: ForeignKernel) -> None:
        super().__init__(catalogue, name)
        self.foreign, self.reference = foreign, self.kernels[1]

    def fail(self, problem: str) -> NoReturn:
        raise Difference(problem)

    def theirs(self, call: Call) -> list[Array] | None:
        """None if the back end raises."""
        try:
            return self.foreign(call.inputs, call.params)
        except Raised:
            return None

    def where(self, call: Call) -> str:
        return f"{self.foreign.name}({call}) in {call.typing.dtype}"
