"""The names of the files in a generated package that both the generator and the runtime know."""

OPS = "_ops"  # one module for each op
NATIVE = "_c"  # the C of each op, and the binaries
IDENTITY = f"{NATIVE}/package-identity.c"  # says which sources a binary was built from
UNFINISHED = ".unfinished"  # there while the generator is writing


def binary(isa: str) -> str:
    return f"{NATIVE}/kernels-{isa}.so"
