"""Builds the runtime's C core and, for a wheel, the generated standard kernels."""

import sys
from pathlib import Path

import numpy as np
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

ROOTS = {"opwright": "codegen", "opwright_runtime": "runtime", "opwright_ops": "generated"}
CORE = Path("runtime/opwright_runtime")
STANDARD = Path("generated/opwright_ops")

sys.path[:0] = ["codegen", "runtime"]


class Build(build_ext):
    def run(self):
        super().run()
        if self.editable_mode:  # type checkers follow a path file, but not setuptools' import hook
            site = Path(self.get_finalized_command("install").install_lib)
            roots = "".join(f"{Path(root).resolve()}\n" for root in ROOTS.values())
            (site / "opwright-sources.pth").write_text(roots, "utf-8")
        if self.inplace:  # in a checkout, `opwright generate` compiles the kernels
            return
        from opwright.compiler import build
        from opwright_runtime import layout

        sources = {p.name: p.read_text("utf-8") for p in (STANDARD / layout.NATIVE).glob("*.c")}
        for isa, binary in build(sources).items():
            target = Path(self.build_lib, STANDARD.name, layout.binary(isa))
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(binary)


STANDARD.mkdir(parents=True, exist_ok=True)  # so that `make generate` can make it again
setup(
    package_dir={name: f"{root}/{name}" for name, root in ROOTS.items()},
    packages=[
        package
        for name, root in ROOTS.items()
        for package in [name, *find_packages(root, include=[f"{name}.*"])]
    ],
    package_data={
        "": ["py.typed", "*.pyi"],
        "opwright": ["ops.yaml", "templates/**/*"],
        "opwright_runtime": ["include/**/*.h"],
    },
    include_package_data=False,
    ext_modules=[
        Extension(
            "opwright_runtime._core",
            sorted(map(str, CORE.glob("csrc/*.c"))),
            depends=sorted(map(str, CORE.rglob("*.h"))),
            include_dirs=[str(CORE / "include"), np.get_include()],
            extra_compile_args=[
                "-std=gnu11",
                "-O3",
                "-g0",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-fwrapv",
                "-fvisibility=hidden",
                "-pthread",
            ],
            extra_link_args=["-pthread"],
        )
    ],
    cmdclass={"build_ext": Build},
)
