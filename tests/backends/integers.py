"""Products of bytes on generated kernels, against `reference` and between guard pages.

python -m tests.backends.integers COUNT [IMITATED]
"""

import os
import sys
from contextlib import ExitStack
from itertools import product
from unittest.mock import patch

import numpy as np

from tests.backends.guards import guarded_memory
from tests.helpers.graphs import build, run
from webnn_py.api.graph import executable_of
from webnn_py.backends.llvm import settings
from webnn_py.backends.llvm.code import Code
from webnn_py.runtime.fused import ByteProduct, Region

AVX512 = {"avx512f": True, "avx512bw": True, "avx512vl": True}
IMITATED = {
    "avx512": settings.x86_vectors(AVX512)[0],
    "avx512-vnni": settings.x86_vectors(AVX512 | {"avx512vnni": True})[0],
    "avx-vnni": settings.x86_vectors({"avxvnni": True})[0],
    "sdot": settings.Vectors("portable", 4, 12, settings.SDOT),
}
# The bits of an element, and how each operand is widened.
DEFINITIONS = {
    "vpdpbusd": (8, "zext", "sext"),
    "sdot": (8, "sext", "sext"),
    "pmadd": (16, "sext", "sext"),
}
PAIRINGS = list(product(["uint8", "int8"], repeat=2))


def by_the_manuals(code, name, like, *arguments, otherwise=Code.intrinsic):
    """A function in plain IR. Each lane gains the products of its elements of the last two
    operands, which for VPDPBUSD are unsigned and then signed."""
    if not (kinds := [kind for part, kind in DEFINITIONS.items() if part in name]):
        return otherwise(code, name, like, *arguments)
    (bits, *widenings), lines = kinds[0], []
    group = 32 // bits
    narrow, wide = (f"<{like.lanes * group} x i{size}>" for size in (bits, 32))
    for side, x, how in zip("ab", arguments[-2:], widenings, strict=True):
        lines += [f"%{side}1 = bitcast {x.type} %{side} to {narrow}"]
        lines += [f"%{side}2 = {how} {narrow} %{side}1 to {wide}"]
    lines += [f"%terms = mul {wide} %a2, %b2"]
    total = "%start" if len(arguments) == 3 else "zeroinitializer"
    for n in range(group):
        places = ", ".join(f"i32 {lane * group + n}" for lane in range(like.lanes))
        lines += [f"%t{n} = shufflevector {wide} %terms, {wide} poison, {like.type} <{places}>"]
        lines += [f"%sum{n} = add {like.type} {total}, %t{n}"]
        total = f"%sum{n}"
    names = ["%start", "%a", "%b"][-len(arguments) :]
    parameters = ", ".join(f"{x.type} {own}" for x, own in zip(arguments, names, strict=True))
    # Inlined for a whole tile, it would take seconds to compile.
    head = f'{like.type} @step({parameters}) noinline nounwind "min-legal-vector-width"="512"'
    code.declared.add(f"define internal {head} {{ {' '.join(lines)} ret {like.type} {total} }}")
    return code.term(f"call {like.type} @step({', '.join(map(str, arguments))})", "i32", like.lanes)


def centred(b, x, zero):
    return b.dequantize_linear(x, b.constant(np.ones(zero.shape, np.float32)), zero)


def has_integer_product(graph):
    regions = [step.run for step in executable_of(graph).steps if isinstance(step.node.op, Region)]
    return any(isinstance(node.op, ByteProduct) for each in regions for node in each.nodes)


def check(seed, sizes=None):
    random, types = np.random.default_rng(seed), PAIRINGS[seed % 4]
    choices = [1, 2, 6, 7, 13, 25], [1, 2, 3, 4, 7, 8, 33, 130], [1, 5, 8, 16, 32, 45, 70]
    rows, depth, columns = sizes or (int(random.choice(some)) for some in choices)
    batch = () if sizes or seed % 3 else (2,)

    def drawn(shape, data_type):
        """Half are at the ends of the range, where an instruction that saturates would."""
        info = np.iinfo(data_type)
        ends = random.choice([info.min, info.max], shape)
        any_value = random.integers(info.min, info.max + 1, shape)
        return np.where(random.random(shape) < 0.5, ends, any_value).astype(data_type)

    is_cut, is_turned, by_row, by_column, zero_varies = random.random(5) < 0.4
    x = drawn((*batch, rows, depth + 3 * is_cut), types[0])
    weights = drawn((depth + 3 * is_cut, columns), types[1])
    zeros = [
        drawn((*batch, rows, 1) if by_row else [1] * x.ndim, types[0]),
        drawn((1, columns if by_column else 1), types[1]),
    ]
    for zero in zeros:  # These need no correction, with one instruction or another.
        if random.random() < 0.4:
            zero[...] = random.choice([0, 128 if zero.dtype == "uint8" else -128])
    inputs = {"x": x.swapaxes(-1, -2).copy() if is_turned else x}
    inputs |= {"left": zeros[0]} if zero_varies else {}

    def make(b, x, left=None):
        x = b.transpose(x, permutation=[0, 2, 1] if batch else [1, 0]) if is_turned else x
        left = b.constant(zeros[0]) if left is None else left
        x, w = centred(b, x, left), centred(b, b.constant(weights), b.constant(zeros[1]))
        if is_cut:
            x = b.slice(x, [*[0] * len(batch), 0, 2], [*batch, rows, depth])
            w = b.slice(w, [1, 0], [depth, columns])
        return b.matmul(x, w)

    # First, so that the last line names the case that crashed.
    print(seed, types, rows, depth, columns, file=sys.stderr, flush=True)
    with guarded_memory(at_end=seed % 8 < 4):
        context, graph = build("cpu", make, **inputs)
        assert has_integer_product(graph)
        y = context.compute(graph, inputs)["y"]
    assert y.tobytes() == run("reference", make, **inputs).tobytes()


def main(count, imitated=None):
    with ExitStack() as stack:
        if imitated:
            stack.enter_context(
                patch.object(settings, "chosen_vectors", lambda: IMITATED[imitated])
            )
            stack.enter_context(patch.object(Code, "intrinsic", by_the_manuals))
        os.environ["WEBNN_GENERATE"] = "auto"
        check(0, (301, 1001, 130))  # Large enough by itself, and in several bands.
        os.environ["WEBNN_GENERATE"] = "always"
        for seed in range(int(count)):
            check(seed)
    print("exact")


if __name__ == "__main__":
    main(*sys.argv[1:])
