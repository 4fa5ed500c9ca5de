"""From a formula's graph to an order for its steps, and the conditions under which each must run.

A step in a branch that is not taken must not run: it may use an input or a param that is None.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..formula.nodes import Node, walk


@dataclass(frozen=True, eq=False)
class Need:
    """It holds where one of `parts` does, and `test`, if there is one, comes out as `outcome`."""

    parts: tuple[Need, ...] = ()
    test: Node | None = None
    outcome: bool = True
    ready: int = -1  # the position of the last step that it waits for


ALWAYS = Need()


def tested(order: Sequence[Node]) -> list[Node]:
    return [node.args[0] for node in order if node.kind == "branch"]


class Needs:
    """`order` has each step after its arguments. The `free` tests can be written out anywhere."""

    def __init__(self, order: Sequence[Node], free: Collection[Node]) -> None:
        self._made: dict[object, Need] = {}
        positions = {node: index for index, node in enumerate(order)}
        self._waits = {test: positions[test] for test in tested(order) if test not in free}
        # The first test that each step goes into. The tests from there on cannot guard the step.
        due = dict.fromkeys(order, len(order)) | self._waits
        uses: dict[Node, list[Need]] = defaultdict(list, {order[-1]: [ALWAYS]})
        self.of: dict[Node, Need] = {}
        for node in reversed(order):
            need = self.of[node] = self._before(self._either(uses.pop(node)), due[node])
            for index, arg in enumerate(node.args):
                side = node.kind == "branch" and index
                uses[arg].append(self._within(need, node.args[0], index == 1) if side else need)
                due[arg] = min(due[arg], due[node])
        self.order = sorted(order, key=due.__getitem__)

    def _within(self, outer: Need, test: Node, outcome: bool) -> Need:
        if outer.test is test and outer.outcome == outcome:
            return outer
        need = Need((outer,), test, outcome, max(outer.ready, self._waits.get(test, -1)))
        return self._made.setdefault((outer, test, outcome), need)

    def _either(self, needs: Iterable[Need]) -> Need:
        found: dict[Need, None] = {}
        for need in needs:
            while need.test:
                other = self._made.get((need.parts[0], need.test, not need.outcome))
                if other not in found or other is None:
                    break
                del found[other]
                need = need.parts[0]
            found[need] = None
        if ALWAYS in found:
            return ALWAYS
        parts = tuple(each for each in found if not (each.test and each.parts[0] in found))
        if len(parts) == 1:
            return parts[0]
        return self._made.setdefault(parts, Need(parts, ready=max(each.ready for each in parts)))

    def _before(self, root: Need, position: int) -> Need:
        """A need without the tests that are not yet known at a position."""
        done: dict[Need, Need] = {}
        for need in walk([root], lambda need: need.parts if need.ready >= position else ()):
            if need.ready < position:
                done[need] = need
                continue
            done[need] = self._either(done[each] for each in need.parts)
            if need.test and self._waits.get(need.test, -1) < position:
                done[need] = self._within(done[need], need.test, need.outcome)
        return done[root]
