"""Matrix products."""

from .choices import WIDE
from .graphs import case, describe, operator
from .movement import transpose
from .scalars import FLOATS, INF, NAN, TINIEST, exact, option
from .tensors import broadcast, constant, eighths, filled, rows, sample, tabulate


def _dot(a, b, index, shape):
    *batch, row, column = index
    inner = a.shape[-1]
    return sum(
        exact(a.stretched([*batch, row, k], [*shape[:-1], inner]))
        * b.stretched([*batch, k, column], [*shape[:-2], inner, shape[-1]])
        for k in range(inner)
    )


@operator("matmul", lambda a, b: 2 * a.shape[-1])
def matmul(a, b):
    shape = [*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]]
    return tabulate(a.data_type, shape, lambda index: _dot(a, b, index, shape))


def _gemm_tolerance(a, b, c=None, alpha=1, beta=1, a_transpose=False, **_):
    addend = (1 + (beta != 1)) if c and beta else 0
    return 2 * a.shape[0 if a_transpose else 1] + (alpha != 1) + addend


@operator("gemm", _gemm_tolerance)
def gemm(a, b, c=None, alpha=1, beta=1, a_transpose=False, b_transpose=False):
    a, b = transpose(a) if a_transpose else a, transpose(b) if b_transpose else b
    shape = [a.shape[0], b.shape[1]]

    def element(index):
        addend = option(beta, a) * c.stretched(index, shape) if c else 0
        return option(alpha, a) * _dot(a, b, index, shape) + addend

    return tabulate(a.data_type, shape, element)


def cases():
    for data_type in FLOATS:
        shapes = [([2, 3], [3, 4]), ([2, 1, 2, 3], [3, 3, 1]), ([2, 2], [2, 1, 1, 1, 2, 2])]
        for left, right in shapes:
            a, b = eighths(data_type, left), constant(eighths(data_type, right))
            yield case("matmul", describe({"a": left, "b": right}), a=a, b=b)
        yield from _gemm_cases(data_type)
        for name in ("matmul", "gemm"):
            yield from _hard_ranges(name, data_type)
    a, b = filled("float16", [1, 4], 300), filled("float16", [4, 2], 300)
    yield case(
        "gemm", "alpha brings the product back in range", {"alpha": 0.125}, a=a, b=b, own=WIDE
    )
    a, b = filled("float16", [1, 4096], 1), filled("float16", [4096, 2], 1)
    yield case("matmul", "4096 ones", a=a, b=b, strict=True, own=WIDE)
    a, b = rows("float16", [300, 300, 1]), rows("float16", [300], [-300], [5])
    yield case("matmul", "terms beyond 65504", a=a, b=b, own=WIDE)


def _gemm_cases(data_type):
    def positive(*shape):
        return sample(data_type, list(shape), 0.1, 4)

    variants = [
        {"aTranspose": True, "alpha": -0.3},
        {"bTranspose": True, "c": positive()},
        {"c": positive(4), "beta": 0.7},
        {"c": positive(2, 1), "beta": 0},
        {"aTranspose": True, "bTranspose": True, "c": positive(2, 4), "alpha": 1.7, "beta": 2.3},
    ]
    for options in variants:
        a = positive(3, 2) if "aTranspose" in options else positive(2, 3)
        b = positive(4, 3) if "bTranspose" in options else positive(3, 4)
        yield case("gemm", describe(options), options, a=a, b=b)


def _hard_ranges(name, data_type):
    a, b = sample(data_type, [4, 8], 1, 2), sample(data_type, [8, 4], 1, 2)
    yield case(name, "every bit of the operands counts", a=a, b=b)
    tiny = TINIEST[data_type]
    a, b = rows(data_type, [300 * tiny, 41 * tiny]), rows(data_type, [0.5, 3], [2, 1024])
    yield case(name, "subnormals", a=a, b=b)
    a, b = rows(data_type, [INF, 1], [NAN, 1], [1, 2]), rows(data_type, [0, 1], [1, 1])
    yield case(name, "special values", a=a, b=b)
