"""The raw results, kept as JSON from run to run, and the comparisons that follow from them."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from .agreement import Sample, disagreement
from .cases import OURS, PEERS, Case


class Run(TypedDict, total=False):
    """What one runner made of one case."""

    version: str
    started: str  # when the command that measured it began
    samples: list[Sample]
    seconds: float
    moved: int  # bytes of the inputs and the results
    temporary: int  # bytes allocated beyond the results, as tracemalloc sees them
    absent: str
    failed: str


@dataclass
class Results:
    runs: dict[str, dict[str, Run]] = field(default_factory=dict)  # by case, then by runner
    digests: dict[str, str] = field(default_factory=dict)  # of each case as it was run
    tooling: dict[str, dict[str, Any]] = field(default_factory=dict)
    bandwidth: dict[str, float] = field(default_factory=dict)  # by the bytes of the working set
    machine: str = ""

    @classmethod
    def read(cls, path: Path) -> "Results":
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_text(json.dumps(vars(self)))
        draft.replace(path)

    def of(self, case: Case) -> dict[str, Run]:
        """The runs of a case. Those made before it was last edited no longer count."""
        digest = hashlib.sha256(repr([asdict(case)[k] for k in _WORK]).encode()).hexdigest()[:16]
        if self.digests.get(case.key) != digest:
            self.digests[case.key], self.runs[case.key] = digest, {}
        return self.runs[case.key]

    def time_to_move(self, count: int) -> float:
        nearest = min(self.bandwidth, key=lambda size: abs(math.log(int(size) / count)))
        return count / self.bandwidth[nearest]


_WORK = ("code", "inputs", "mode", "steps")


@dataclass(frozen=True)
class Comparison:
    """One case through one of our interfaces. A ratio above 1 means that ours is faster."""

    case: Case
    interface: str
    seconds: float
    peers: Mapping[str, float]
    stored: bool  # whether some peer was timed by another command than ours was
    limit: float | None  # the time to move its bytes
    temporary: float | None  # as a share of its bytes
    slowdown: float | None  # against our own time on ordinary values

    @property
    def fastest(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.fastest] / self.seconds

    @property
    def numpy_ratio(self) -> float | None:
        return self.peers["numpy"] / self.seconds if "numpy" in self.peers else None


def comparisons(results: Results, cases: Iterable[Case]) -> Iterator[Comparison]:
    for case in cases:
        runs = {name: run for name, run in results.of(case).items() if "seconds" in run}
        peers = {name: runs[name] for name in PEERS if name in runs and name in case.runners}
        for interface in OURS if peers else ():
            if (run := runs.get(interface)) is None or interface not in case.runners:
                continue
            moved, temporary = run.get("moved"), run.get("temporary")
            ordinary = results.runs.get(case.ordinary or "", {}).get(interface, {}).get("seconds")
            yield Comparison(
                case,
                interface,
                run["seconds"],
                {name: each["seconds"] for name, each in peers.items()},
                stored=any(each["started"] != run["started"] for each in peers.values()),
                limit=results.time_to_move(moved) if moved else None,
                temporary=temporary / moved if moved and temporary is not None else None,
                slowdown=run["seconds"] / ordinary if ordinary else None,
            )


def problems(results: Results, cases: Iterable[Case]) -> Iterator[str]:
    """Each failure, and each result that differs from the first runner's."""
    for case in cases:
        stored = results.of(case)
        runs = {name: stored[name] for name in case.runners if name in stored}
        for name, run in runs.items():
            if "failed" in run:
                yield f"{case.key}: {name} failed: {run['failed']}"
        samples = {name: run["samples"] for name, run in runs.items() if "samples" in run}
        for name in () if case.unchecked else list(samples)[1:]:
            first = next(iter(samples))
            if how := disagreement(samples[first], samples[name], case.slack, case.precision):
                yield f"{case.key}: {first} disagrees with {name}: {how}"
