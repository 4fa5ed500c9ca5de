"""The hot loops of the built standard package really are vector code, read from its binaries."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

import opwright_ops as ow
from opwright.cli import main
from opwright_runtime import layout
from opwright_runtime.dtypes import FLOATING
from opwright_runtime.package import import_folder

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86-64 assembly")

REGISTERS = {"avx2": "%ymm", "avx512": "%zmm"}

FORMULAS = [
    "x * (x > 0) + y * (x <= y)",
    "sin(x) * cos(x) + tan(y)",
    "1.0 if x > y else 0.5",
    "x * where(0 < y < 1 and not isnan(x), 2, 3)",
    "4 * y * ((a / x) ** 12 - (a / x) ** 6)",
    "exp(-a * x) * log(y) + x ** y + x ** a + x ** 0.5",
    "maximum(x, y) - clip(x, -a, a) + sign(x) * floor(y) + fmod(x, y)",
    "where(a > 0, x, y) * lgamma(x) + erf(y)",
    "astype(astype(x, int32) & 7, x.dtype) * y",
    "x * ((x > 0) + 0) + atan2(x, a) + hypot(a, y) + a ** x + x % a",
    "sum(x * (y > 0), axis=-1) / count_nonzero(y > 0, axis=-1)",
]


def disassemble(package, isa):
    """The instruction set's vector register, and the assembly of each function."""
    path = package / layout.binary(isa)
    command = ["objdump", "--disassemble", "--no-show-raw-insn", path]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    functions = re.findall(r"^\w+ <(\w+)>:\n(.*?)\n\n", listing, re.MULTILINE | re.DOTALL)
    return REGISTERS[isa], dict(functions)


@pytest.fixture(scope="module", params=REGISTERS)
def binary(request):
    return disassemble(Path(ow.__file__).parent, request.param)


def floating_loops(package):
    """The loops over elements of every op on real floats, forward and backward."""
    for name in package.__opwright__.ops:
        definition = getattr(package, name).op.definition
        for variant in definition.variants:
            if variant.dtype in FLOATING:
                yield from filter(None, (variant.forward, variant.backward))
        for variant in definition.row_variants:
            for program in filter(None, (variant.forward, variant.backward)):
                steps = [stage.elements for stage in program.stages if stage.elements]
                yield from (step.loop for step in steps if variant.dtype in FLOATING)


def is_vector_code(assembly, register):
    # A loop that only copies or fills may become a call of memcpy or memset.
    calls = set(re.findall(r"(?:call|jmp)\s.*<(\w+)@plt>", assembly))
    if calls:
        return calls <= {"memcpy", "memmove", "memset"}
    # Scalar code may fill vector registers too, so look for one on its way to or from memory.
    return bool(re.search(rf"\(%(?!rip|rsp).*{register}|{register}\d+,.*\(%(?!rsp)", assembly))


def test_every_floating_loop_is_vectorised_and_calls_no_scalar_math(binary):
    register, functions = binary
    symbols = sorted({loop.symbol for loop in floating_loops(ow)})
    assert len(symbols) > 300
    assert [each for each in symbols if not is_vector_code(functions[each], register)] == []


def test_users_formulas_are_vectorised(tmp_path):
    entries = "".join(
        f"  f{index}:\n    doc: Some op.\n    inputs: [x, y]\n    params: {{a: 1.5}}\n"
        f"    formula: {formula}\n"
        for index, formula in enumerate(FORMULAS)
    )
    (tmp_path / "ops.yaml").write_text(f"format: 1\npackage: vectorised\nops:\n{entries}")
    assert main(["generate", str(tmp_path / "ops.yaml")]) == 0
    folder = tmp_path / "generated/vectorised"
    symbols = sorted({loop.symbol for loop in floating_loops(import_folder("vectorised", folder))})
    assert len(symbols) >= 3 * len(FORMULAS)
    for isa in REGISTERS:
        register, functions = disassemble(folder, isa)
        assert [each for each in symbols if not is_vector_code(functions[each], register)] == []


@pytest.mark.parametrize(
    ("symbol", "instruction"),
    [
        ("ow_add__int8", "vpaddb"),
        ("ow_multiply__int32", "vpmulld"),
        ("ow_multiply__complex64", "vmulps"),
        ("ow_exp__float64", "vfn?madd...pd"),
        ("ow_sum__fold_sum_float32_lines", "vaddps"),
        ("ow_sum__fold_sum_float64_columns", "vaddpd"),
        ("ow_max__fold_max_int16_lines", "vpmaxsw"),
        ("ow_cumulative_sum__fold_cumulative_sum_float32_carry", "vaddps"),
    ],
)
def test_the_arithmetic_itself_is_on_whole_vectors(binary, symbol, instruction):
    register, functions = binary
    assert re.search(rf"{instruction}\s.*{register}", functions[symbol])


def test_scalar_code_would_be_noticed(binary):
    register, functions = binary
    assert not is_vector_code(functions["ow_acos__complex128"], register)
    loop = "void f(long n, float *x) { for (long i = 0; i < n; i++) x[i] *= 3; }"
    command = ["cc", "-O1", "-march=x86-64-v4", "-S", "-o-", "-xc", "-"]
    scalar = subprocess.run(command, input=loop, capture_output=True, text=True, check=True).stdout
    assert "vmulss" in scalar
    assert not is_vector_code(scalar, register)
