"""What the host offers, and what the user has set."""

import os
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from webnn_py.errors import NotSupportedError
from webnn_py.graph.nodes import Node
from webnn_py.operators.convolution import Conv2d
from webnn_py.operators.matrices import Gemm, Matmul
from webnn_py.runtime.fused import Attention, ByteProduct, QuantizedProduct

# Less work than this, counted in multiplications, does not repay the compiler.
MIN_WORK = 1 << 24


class Dot(NamedTuple):
    """An instruction that multiplies groups of integers, and adds each group up in a lane of int32.
    A group's 32 bits of `data_type` meet as many weights of int8."""

    intrinsic: str
    data_type: str

    @property
    def group(self) -> int:
        return 4 // np.dtype(self.data_type).itemsize


SDOT = Dot("aarch64.neon.sdot.v4i32.v16i8", "int8")


class Vectors(NamedTuple):
    name: str
    # The floats in a vector, and the rows of a tile that is two vectors wide.
    lanes: int
    rows: int
    # Without one, integers are summed as floats.
    dot: Dot | None = None


class Processor(NamedTuple):
    processor: str
    features: str
    # The widest first.
    vectors: tuple[Vectors, ...]


def _choice(name: str, choices: tuple[str, ...]) -> str:
    if (value := os.environ.get(name) or choices[0]).lower() not in choices:
        raise NotSupportedError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value.lower()


@cache
def llvm() -> Any:
    """None without the extra."""
    try:
        binding = import_module("llvmlite.binding")
    except (ImportError, OSError):
        return None
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


def x86_vectors(features: Mapping[str, bool]) -> list[Vectors]:
    def has(*names: str) -> bool:
        return all(map(features.get, names))

    wide, usual = Dot("x86.avx512.pmaddw.d.512", "int16"), Dot("x86.avx2.pmadd.wd", "int16")
    if has("avx512vnni"):
        wide = Dot("x86.avx512.vpdpbusd.512", "uint8")
    if has("avxvnni") or has("avx512vnni", "avx512vl"):
        usual = Dot("x86.avx512.vpdpbusd.256", "uint8")
    return [
        *[Vectors("avx512", 16, 12, wide)] * has("avx512f", "avx512bw"),
        Vectors("avx2", 8, 6, usual),
        Vectors("portable", 4, 6, Dot("x86.sse2.pmadd.wd", "int16")),
    ]


@cache
def host() -> Processor | None:
    """None unless the processor multiplies and adds in one step, and converts float16."""
    if not (binding := llvm()):
        return None
    features, found = binding.get_host_cpu_features(), []
    if binding.get_process_triple().startswith(("aarch64", "arm64")):
        # LLVM does not report this feature on every system, and numpy does.
        known = np.show_config("dicts").get("SIMD Extensions", {})
        if "ASIMDDP" in (*known.get("baseline", ()), *known.get("found", ())):
            features["dotprod"] = True
        found = [Vectors("portable", 4, 12, SDOT if features.get("dotprod") else None)]
    elif all(map(features.get, ("avx2", "fma", "f16c"))):
        found = x86_vectors(features)
    return (
        Processor(binding.get_host_cpu_name(), features.flatten(), tuple(found)) if found else None
    )


def least_work() -> float:
    """The work from which a part of a graph is generated."""
    mode = _choice("WEBNN_GENERATE", ("auto", "always", "never"))
    return {"auto": MIN_WORK, "always": 0, "never": float("inf")}[mode]


def chosen_vectors() -> Vectors | None:
    if not (found := host()):
        return None
    name = _choice("WEBNN_VECTORS", tuple(vectors.name for vectors in found.vectors))
    return next(vectors for vectors in found.vectors if vectors.name == name)


def thread_count() -> int:
    if not (text := os.environ.get("WEBNN_THREADS")):
        has_affinity = hasattr(os, "sched_getaffinity")
        return min(len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1, 16)
    if not text.isdecimal() or not 0 < int(text[:9]) <= 256:
        raise NotSupportedError(f"WEBNN_THREADS must be a number from 1 to 256, not {text!r}")
    return int(text)


def work_of(nodes: Iterable[Node[Any]]) -> int:
    """Roughly, in multiplications. An element-wise node counts for little, as numpy is near."""
    total = 0
    for node in nodes:
        size = node.output.size
        total += size
        if isinstance(node.op, Conv2d):
            filter = node.given_inputs[1].descriptor
            total += size * filter.size // (filter.shape[node.op.filter_layout.index("o")] or 1)
        elif isinstance(node.op, Matmul | Gemm | Attention | QuantizedProduct):
            total += size * node.input.shape[-1] + 4 * node.given_inputs[1].descriptor.size
        elif isinstance(node.op, ByteProduct):
            total += size * node.input.shape[-1] + 4 * node.given_inputs[2].descriptor.size
    return total
