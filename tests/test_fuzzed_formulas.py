"""Whatever is written in a formula, it gets diagnostics, or Python and C that work.

OPWRIGHT_TEST_EFFORT multiplies the number of mutants.
"""

import copy
import random
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import yaml
from capped import run_capped

from opwright import CatalogueError, compiler
from opwright.pipeline import generate
from opwright.testing.subject import effort
from opwright_runtime.package import import_folder

MUTANTS = 250

HELPERS = r"""
pair: {doc: Two., inputs: [x], outputs: [a, b], params: {k: 1}, formula: "x * k, x + 1"}
draw: {doc: One., effect: random, formula: "uniform(())"}
"""
SOUND = r"""
- inputs: {x: Any., w: {optional: true}}
  params: {p: 0.5, k: 2, mode: {type: [a, b], default: a}}
  dtypes: [float32]
  formula: |
    a, b = pair(x, k=k) if mode == 'a' else (x, p)
    for _ in range(2):
        a = a * b + (1 - p)
    a if w is None else a * w
  requires: k >= 0 and p < 1
- inputs: [x, y]
  dtypes: [float64]
  formula: sqrt(x * x + y * y)
  reference: mp.hypot(x, y)
  domain: 0 < x < 9 and y > 0
  ulp: {value: 4 + abs(x), grad: "8", floor: "1e-9"}
  grad: {x: dout * x / out, y: dout * y / out}
  laws: ["f(x, y) == f(y, x)"]
- inputs: [x, y]
  params: {k: 3, s: {type: scalar, default: 1}}
  dtypes: [uint8, int64]
  outputs: [lo, hi]
  formula: (x << k) ^ (y & dtype_max), x // y if x > s else polyval(x, [1, 2, k])
  laws: ["f(x, y)[0] >= 0 or x != 0"]
- inputs: [x, w]
  params: {axis: {type: axes, default: -1}, keep: true}
  dtypes: [float64]
  broadcast: none
  formula: |
    m = max(x, axis=axis, keepdims=True)
    sum(exp(x - m) * w, axis=axis, keepdims=keep) / size(x, axis)
- inputs: [x]
  shape: (n)->()
  dtypes: [float64]
  formula: sum(reshape(x, (*x.shape[:-1], -1, 1))[..., 0], axis=-1)
  grad: {x: "dout[..., None]"}
- inputs: [x]
  params: {axis: {type: axis, default: 0}}
  shape: along(x, axis)
  kernel: {numpy: "np.flip(x, axis)"}
  grad: {x: {python: "flip(dout, axis=axis)"}}
- inputs: [x]
  params: {p: 2.0}
  dtypes: [float32]
  kernel: {c: x * p, numpy: x * p}
  reference: x * p
  grad: {x: dout * p}
- inputs: [x]
  dtypes: [int32]
  reduce: {op: maximum, identity: dtype_min}
"""
WORDS = r"""x y w p k s a out dout axis keep mode 0 1 -1 2 0.0 1e400 1j 300 2**70 True None ... 'a'
() (x,y) (1,2) [] [x] (x,)*9**9 (1,)*9**9 nan inf pi float16 int8 complex64 dtype_max x.shape x.ndim
x.dtype x.shape[k] p.shape x[0] x[:] x[x>0] (x,x)[k] pair(x) pair(p) pair(x)[1] draw() σ mp.pi
exp(p) size(x) zeros(3) arange(k) unstack(x) (x>0) (p>0) (k+1) 'a'*k f(x)""".split()  # noqa: SIM905
WRAPS = r"""-@; not @; ~@; (@,); (@, @); [*@]; @[0]; @[k]; @[1:]; @.shape; @.ndim; @.dtype; exp(@)
sum(@); @ if p else $; $ if @ else $; @ if x > 0 else $; @ and $; $ or @; @ is None; @ in ($, $)
@ + $; $ * @; @ ** $; $ ** @; @ // $; @ << $; @ < $; @ == $; astype(@, $); astype($, @); pair(@)
pair(x, k=@)[0]; sum(x, axis=@); max(@, axis=$, keepdims=$); size(@, $); where(@, $, $); x[@]
clip(@, $); concat(@); stack([@, $]); polyval(@, [$, $]); polyval(x, @); reshape(x, @); mp.sin(@)
mp.gamma(@, $); full_like(@, $); elu(x, @); gelu(x, @); argmax(@); fill(@, $); real(@); mp.re(@)"""
SIGNS = [
    *"()[],.:=*^@#\\'\"\n\r\t\f;\0 ",
    "**",
    "->",
    "?",
    " if ",
    "\n  ",
    "lambda",
    ":=",
    "yield ",
]
FIXED = ("inputs", "params", "dtypes", "outputs", "broadcast", "c")


def texts(tree):
    """Each place in an entry that holds a formula, a shape or Python."""
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        if key not in FIXED:
            yield from [(tree, key)] if isinstance(tree[key], str) else texts(tree[key])


def mutated(text, rng):
    tokens = re.findall(r"\w+(?:\.\d+)?|\s+|.", text)
    values = [
        i for i, each in enumerate(tokens) if each[0].isalnum() and tokens[i + 1 :][:1] != ["("]
    ]
    wrap = rng.choice(re.split(r"; |\n", WRAPS))
    wrap = re.sub(r"\$", lambda _: rng.choice(WORDS), wrap)
    draw = rng.random()
    if draw < 0.2:
        head, newline, last = text.rstrip().rpartition("\n")
        return head + newline + wrap.replace("@", f"({last})")
    if draw < 0.3 or not values:
        index = rng.randrange(len(tokens) + 1)
        tokens[index : index + rng.randint(0, 1)] = rng.choice(SIGNS)
    else:
        index = rng.choice(values)
        tokens[index] = rng.choice(WORDS) if draw < 0.6 else f"({wrap.replace('@', tokens[index])})"
    return "".join(tokens)


def mutants(seed):
    rng, entries = random.Random(seed), yaml.safe_load(SOUND)
    for _ in range(MUTANTS):
        entry = copy.deepcopy(rng.choice(entries))
        for _ in range(rng.choice([1, 1, 2, 3])):
            holder, key = rng.choice(list(texts(entry)))
            holder[key] = mutated(holder[key], rng)
        yield entry


def attempt(entry, folder):
    """The C of an entry that passes, once its Python has been imported and called."""
    ops = {"f": {"doc": "Mutant.", **entry}, **yaml.safe_load(HELPERS)}
    path = folder.parent / "ops.yaml"
    path.write_text(yaml.safe_dump({"format": 1, "package": "fuzzed", "ops": ops}, sort_keys=False))
    try:
        generated = generate(path)
    except CatalogueError as error:
        assert ": error: " in str(error)
        return None
    generated.write(folder, build=False)
    function = import_folder(folder.name, str(folder / "fuzzed")).f
    for code in function.op.definition.wrapper.__globals__.values():
        unknown = set(getattr(getattr(code, "__code__", None), "co_names", ())) & {"x", "y", "w"}
        assert "kernel" in entry or not unknown, "a function reads an input that it is not given"
    if "kernel" not in entry and "9**9" not in str(entry):
        with suppress(TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
            function(*(np.ones((2, 3), entry["dtypes"][0]) for _ in entry["inputs"]))
    return generated.outputs["f"].files.get("fuzzed/_c/f.c", "")


def run_batch(seed):
    folder, sources = Path.cwd(), []
    for index, entry in enumerate(mutants(seed)):
        print(entry, flush=True)
        sources.append(attempt(entry, folder / f"mutant{index}"))
    files = {folder / f"{index}.c": text for index, text in enumerate(set(sources)) if text}
    assert None in sources
    assert files
    for path, text in files.items():
        path.write_text(text)
    command = [*compiler.find_compiler().command, f"-I{compiler.INCLUDE}", "-fsyntax-only"]
    subprocess.run([*command, *files], check=True)


@pytest.mark.parametrize("entry", yaml.safe_load(SOUND))
def test_the_entries_are_sound_before_they_are_mutated(entry, tmp_path):
    assert attempt(entry, tmp_path / tmp_path.name) is not None


@pytest.mark.parametrize("seed", range(effort()))
def test_mutants(seed, tmp_path):
    run_capped(tmp_path, run_batch, seed)
