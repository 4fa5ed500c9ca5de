"""From a seed to the entries of a random catalogue, whose formulas are well typed."""

import random
from dataclasses import dataclass

from opwright_runtime import dtypes

# Each is a keyword, a function or a variable in generated code, or another of these in other case.
NAMES = """x X y0 j1 double σ t1 t2 np float complex left right n i int T data in0 out0 s0 v0 state
gamma max e scalars careful slice tuple len exp_float x_ x_2 I errno linux signed""".split()  # noqa: SIM905

# A kind is "b", "i", "f" or "c" for an array, and the capital for a plain value. "w" is an array
# of the op's own dtype, and "r" any real one. A step is a text with a kind for each operand.
STEPS = {
    "b": """{r} < {r}; {r} >= {R}; {r} == {r}; {R} < {r} <= {r}; {b} and {b}; {b} or {B}; not {b}
        {B} and {b}; {b} ^ {b}; isnan({f}); {w} != {w}; {r} in (1, 2); astype({w}, bool)
        {b} + {b}; {r} > {N}; astype({i}, uint64) > {i}""",
    "i": """{i} + {i}; {i} - {I}; {i} * {i}; {i} // {i}; {i} % {I}; {i} & {i}; ~{i}; -{i}
        {i} >> 2; {i} << {i}; abs({i}); maximum({i}, {I}); {b} + {I}; {b} * {i}; {i} ** 3
        astype({i}, int8); astype({b}, uint16); astype(7 * tanh({f}) if {B} else {b}, int32)
        ({i} if {b} else {I}); ({I} if {b} else {I}); sign({i}); {i} + {B}; zeros_like({i})""",
    "f": """{f} + {r}; {r} - {f}; {f} * {f}; {f} * {R}; {R} - {f}; {r} / {f}; {i} / {i}; -{f}
        {f} + {f}; {f} * {f}; {i} * {F}; {b} * {F}; {f} ** 2; {f} ** -3; sqrt(abs({f}) + 1)
        tanh({f}); sin({f}); exp(-abs({f})); maximum({f}, {r}); relu({f}); floor({f})
        leaky_relu({f}, {F}); clip({f}, {R}, 2); clip({f}, max={f}); astype({r}, float32)
        astype({r}, float64); ({f} if {b} else {R}); where({b}, {f}, {f}); copysign({f}, {f})
        polyval({f}, [{F}, 2, {f}]); ones_like({f}); 0.0 - astype({i}, float64)
        ({r} + {N}) * 0.5; astype({i}, uint64) + astype({i}, int8)
        astype(astype({f}, float16), float32); {f} * dtype_eps""",
    "c": "{c} + {c}; {c} - {r}; {c} * {R}; -{c}; conj({c}); {c} + 2j; ({c} if {b} else {f})",
    "B": "{F} > 1; {I} == 2; {I} < {R}; not {B}; {B} and {B}; {B} or {B}; {I} in (0, 3)",
    "I": "{I} + {I}; {I} * 2; {I} // {I}; {I} % {I}; {B} + {B}; abs({I}); {I} & 3; {I} or {I}",
    "F": "1 - {F}; {F} * {R}; {I} / {I}; {F} / {F}; sqrt(abs({F})); maximum({F}, {I}); -{F}",
    "N": "({I} if {B} else {F}); ({B} if {B} else {I}); {I} and {F}; ({I} + 1) ** -1",
}
LITERALS = {"B": "True False", "I": "0 1 2 3 7", "F": "0.5 1.0 -0.0 0.1 2.5 -3.0 0.999", "N": "1"}
PARAMS = {
    "B": ({"type": "bool", "default": True}, [True, False]),
    "I": ({"type": "int", "default": 2}, [0, 1, 2, 3, 100, -1, 300, 2**40]),
    "F": ({"type": "float", "default": 0.999}, [0.999, 0.0, -1.5, 3, 1e-3]),
    "N": ({"type": "scalar", "default": 1}, [1, 2.5, True, 0, 1000]),
}
ROW_STEPS = """{e} + {e}; {e} * {e}; {e} - {k}; {e} * {k}; tanh({e}); {e} / (1 + {k} * {k})
    maximum({e}, {k}); {e} * {p}; where({e} > 0, {e}, {k}); softmax({e}, axis={a})
    {e} / size({e}, {a}); ({e} if flag else {k}); {e} + zeros_like({e}); ones_like({e})
    {e} + {d}; {e} * {e}.ndim; {e} ** 0; cumulative_sum({e}, axis={a})"""
KEPT_STEPS = """{f}({e}, axis={a}, keepdims=True); {f}({e}, axis={a}, keepdims=True); {k} * {k}
    {k} + {p}; tanh({k}); expand_dims({d}, axis={a}); {d}[..., None]
    sum({k}, axis={a}, keepdims=True); {f}({e}, axis={a}, keepdims=flag)"""
DROPPED_STEPS = """{f}({e}, axis={a}); {f}({e}, axis={a}); {d} - {d}; {d} * {p}
    squeeze({k}, axis={a}); sum({e} > 0, axis={a}) * 0.5; argmax({e}, axis={a}) + {d}"""
FOLDS = ["sum", "sum", "sum", "max", "min", "mean", "logsumexp", "var"]


def listed(text):
    return [each.strip() for each in text.replace("\n", ";").split(";")]


def kind_of(dtype):
    return "bifc"[dtypes.rank(dtype)]


@dataclass
class Drawn:
    entry: dict
    choices: dict  # values to try for each param
    kind: str = ""  # of its dtypes and results
    exact: bool = True  # whether fusing it leaves every bit as it is


class Fields(dict):
    """Fills each field of a step's text afresh."""

    def __init__(self, fill):
        self.fill = fill

    def __missing__(self, key):
        return self.fill(key)


class Elementwise:
    def __init__(self, rng, earlier):
        self.rng, self.earlier = rng, earlier
        self.unused = rng.sample(NAMES, len(NAMES))
        self.values = {kind: [] for kind in STEPS}
        self.kind = rng.choice("fffffiiicb")
        self.drawn = Drawn({"doc": "Drawn.", "inputs": {}, "params": {}}, {}, self.kind)
        self.optional = []

    def draw(self):
        rng, entry = self.rng, self.drawn.entry
        # With a signed integer, uint64 gives a float. So it comes only in the steps that say so.
        members = [e for e in dtypes.ALL if kind_of(e) == self.kind and e != "uint64"]
        entry["dtypes"] = rng.sample(members, min(len(members), rng.choice([1, 1, 2])))
        self.add_arguments()
        count = rng.choice([1, 1, 1, 2, 3])
        if count > 1:
            entry["outputs"] = ["p", "q", "r"][:count]
        entry["formula"] = self.formula(count)
        if len(entry["dtypes"]) > 1 and rng.random() < 0.3:
            entry["formula"] = {entry["dtypes"][0]: self.formula(count), "all": entry["formula"]}
        if self.kind == "f" and rng.random() < 0.2:
            dout = "dp" if count > 1 else "dout"
            entry["grad"] = {next(iter(entry["inputs"])): f"{dout} * ({self.value('f', 2)})"}
            entry["surrogate"] = True
        self.drawn.exact &= "**" not in str(entry)
        return self.drawn

    def add_arguments(self):
        rng, entry = self.rng, self.drawn.entry
        for index in range(rng.randint(1, 3)):
            name, spec, kind = self.unused.pop(), {"doc": "Any."}, self.kind
            if index and rng.random() < 0.3:
                spec["dtypes"] = [rng.choice(["bool", "uint8", "int64", "float16", "float64"])]
                kind = kind_of(spec["dtypes"][0])
            self.values[kind].append(name)
            entry["inputs"][name] = spec
        if rng.random() < 0.3:
            self.optional.append((self.unused.pop(), self.kind))
            entry["inputs"][self.optional[-1][0]] = {"optional": True}
        for kind in rng.sample("BIFFN", rng.randint(0, 3)):
            name = self.unused.pop()
            entry["params"][name], self.drawn.choices[name] = PARAMS[kind]
            self.values[kind].append(name)
        if rng.random() < 0.2:
            self.optional.append((name := self.unused.pop(), "F"))
            entry["params"][name] = {"type": "float", "default": None}
            self.drawn.choices[name] = [None, 0.25]
        if rng.random() < 0.2:
            entry["params"]["mode"] = {"type": ["a", "b", "c"], "default": "a"}
            self.drawn.choices["mode"] = ["a", "b", "c"]
            self.values["B"] += ["(mode == 'a')", "(mode != 'b')"]

    def formula(self, count):
        rng, lines = self.rng, []
        before = {kind: list(names) for kind, names in self.values.items()}, list(self.unused)
        for _ in range(rng.randint(0, 3)):
            kind = rng.choice([self.kind, self.kind, "b", "i", "f", "F"])
            name = self.unused.pop()
            lines.append(f"{name} = {self.value(kind, 2)}")
            self.values[kind] += [name, name]
            if rng.random() < 0.25:
                lines += ["for _ in range(2):", f"    {name} = {self.value(kind, 2)}"]
        lines += self.unpacked()
        lines.append(", ".join(self.value(self.kind, 3) for _ in range(count)))
        self.values, self.unused = before
        return "\n".join(lines)

    def unpacked(self):
        several = self.callees(self.kind, several=True)
        if not several or self.rng.random() < 0.5:
            return []
        name = self.rng.choice(several)
        call = self.call(name, 1)
        if self.rng.random() < 0.5:
            call += f" if {self.value('B', 1)} else {self.call(name, 1)}"
        names = [self.unused.pop() for _ in self.earlier[name].entry["outputs"]]
        self.values[self.kind] += names * 2
        return [f"{', '.join(names)} = {call}"]

    def callees(self, kind, several):
        return [
            name
            for name, each in self.earlier.items()
            if each.kind == kind and ("outputs" in each.entry) == several
        ]

    def call(self, name, depth):
        callee = self.earlier[name]
        self.drawn.exact &= callee.exact
        dtype, args = self.rng.choice(callee.entry["dtypes"]), []
        for key, spec in callee.entry["inputs"].items():
            own = spec.get("dtypes", [dtype])[0]
            if "optional" not in spec or self.rng.random() < 0.5:
                args.append(f"{key}=astype({self.value(kind_of(own), depth)}, {own})")
        for key, spec in callee.entry["params"].items():
            kind = {"float": "F", "int": "I"}.get(str(spec["type"]))
            if kind and self.values[kind] and self.rng.random() < 0.5:
                args.append(f"{key}={self.rng.choice(self.values[kind])}")
        return f"{name}({', '.join(args)})"

    def value(self, kind, depth):
        rng = self.rng
        kind = {"w": self.kind, "r": rng.choice("fffib"), "R": rng.choice("FI")}.get(kind, kind)
        if depth <= 0 or rng.random() < (0.6 if kind.isupper() else 0.15):
            return self.leaf(kind)
        draw, below = rng.random(), depth - 1
        if draw < 0.1:
            sides = [self.value(kind, below) for _ in range(2)]
            return f"({sides[0]} if {self.value('B', 1)} else {sides[1]})"
        given = [name for name, own in self.optional if own == kind]
        if draw < 0.35 and given:
            # The same step comes up under several conditions, and must not run under any other.
            tests = [f"{given[0]} is not None", self.value("B", 1)]
            test = " and ".join(rng.sample(tests, 2))
            return f"({given[0]} + {given[0]} if {test} else {self.value(kind, below)})"
        if draw > 0.93 and (callees := self.callees(kind, several=False)):
            return self.call(rng.choice(callees), 0)
        text = rng.choice(listed(STEPS[kind]))
        return f"({text.format_map(Fields(lambda each: self.value(each, below)))})"

    def leaf(self, kind):
        rng = self.rng
        if self.values[kind] and (kind.islower() or rng.random() < 0.7):
            return rng.choice(self.values[kind])
        if kind.isupper():
            return f"({rng.choice(LITERALS[kind].split())})"
        own = rng.choice(self.values[self.kind])
        own = f"real({own})" if self.kind == "c" else own
        if kind == "i" and self.kind in "fc":  # NaN and large numbers have no integer
            own = f"({own} if -99 < {own} < 99 else 5)"
        return {"b": f"({own} > 0)", "i": f"astype({own}, int32)", "f": f"({own} * 1.0)"}[kind]


def row_formula(rng):
    """It need not fit any shapes: then every way to run it must refuse them."""
    axis = rng.choice(["axis", "axis", "axis", "-1", "0"])
    leaves = {"e": ["x", "x", "w"], "k": [], "d": []}
    if role := rng.choice(["", "k", "d"]):
        leaves[role].append("v")

    def value(kind, depth):
        if kind in "afp":
            return rng.choice({"a": [axis], "f": FOLDS, "p": ["scale", "2", "0.5"]}[kind])
        if leaves[kind] and (depth <= 0 or rng.random() < 0.2):
            return rng.choice(leaves[kind])
        steps = listed({"e": ROW_STEPS, "k": KEPT_STEPS, "d": DROPPED_STEPS}[kind])
        text = rng.choice(steps) if depth > 0 else steps[0]
        return f"({text.format_map(Fields(lambda each: value(each, depth - 1)))})"

    lines = []
    for name in rng.sample("abc", rng.randint(1, 2)):
        kind = rng.choice("ekkd")
        lines.append(f"{name} = {value(kind, 2)}")
        leaves[kind] += [name, name]
    count = rng.choice([1, 1, 2])
    lines.append(", ".join(value(rng.choice("eekd"), 2) for _ in range(count)))
    entry = {
        "doc": "Drawn.",
        "inputs": ["x", "w", "v"][: 2 + bool(role)],
        "params": {"axis": {"type": "axes", "default": -1}, "scale": 1.5, "flag": True},
        "outputs": ["p", "q"][:count],
        "dtypes": ["float64"],
        "formula": "\n".join(lines),
    }
    if rng.random() < 0.5:
        entry["broadcast"] = "none"
    axes = [-1, -1, 0, 1, -2, (0, 1), None] if axis == "axis" else [int(axis)]
    return Drawn(entry, {"axis": axes, "scale": [1.5, -2.0], "flag": [True, True, False]})


def catalogue(seed, elementwise, rows):
    rng, drawn = random.Random(seed), {}
    for index in range(elementwise):
        drawn[f"{rng.choice(['op', 'Op', 'σ'])}{index}"] = Elementwise(rng, dict(drawn)).draw()
    return drawn | {f"row{index}": row_formula(rng) for index in range(rows)}
