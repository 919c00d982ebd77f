"""Batch, instance and layer normalization."""

from .choices import WIDE
from .graphs import case, describe, operator
from .reductions import groups, outside, sum_of_squares
from .scalars import FLOATS, LARGEST, TINIEST, mp, option, quotient
from .tensors import constant, rows, sample, tabulate, tensor


def _normalize(x, moments, affine_axes, scale=None, bias=None, epsilon=1e-5):
    def element(index):
        mean, variance = moments(index)
        at = [index[axis] for axis in affine_axes]
        value = quotient(x.exact(*index) - mean, mp.sqrt(variance + option(epsilon, x)))
        return value * (scale[at] if scale else 1) + (bias[at] if bias else 0)

    return tabulate(x.data_type, x.shape, element)


def _own_moments(x, axes):
    moments = {}
    for key, values in groups(x, axes).items():
        mean = sum(values) / len(values)
        moments[key] = mean, sum_of_squares(value - mean for value in values) / len(values)
    return lambda index: moments[outside(index, axes)]


@operator("batchNormalization", 6)
def batch_normalization(x, mean, variance, axis=1, **options):
    def moments(index):
        return mean.exact(index[axis]), variance.exact(index[axis])

    return _normalize(x, moments, [axis], **options)


@operator("instanceNormalization", (840, 8400))
def instance_normalization(x, layout="nchw", **options):
    moments = _own_moments(x, [layout.index("h"), layout.index("w")])
    return _normalize(x, moments, [layout.index("c")], **options)


@operator("layerNormalization", 14)
def layer_normalization(x, axes=None, **options):
    axes = range(1, len(x.shape)) if axes is None else axes
    return _normalize(x, _own_moments(x, axes), axes, **options)


def cases():
    for data_type in FLOATS:
        yield from _batch_cases(data_type)
        yield from _option_cases(data_type)
        yield from _hard_ranges(data_type)


def _affine(data_type, shape):
    return {"scale": sample(data_type, shape), "bias": constant(sample(data_type, shape, seed=1))}


def _batch_cases(data_type):
    x = sample(data_type, [2, 3, 2])
    variants = [{}, {"axis": 0, "epsilon": 0.1}, {"axis": 2} | _affine(data_type, [2])]
    variants += [{key: value} for key, value in _affine(data_type, [3]).items()]
    for options in variants:
        shape = [x.shape[options.get("axis", 1)]]
        moments = {"mean": sample(data_type, shape, -1, 1), "variance": sample(data_type, shape, 0)}
        yield case("batchNormalization", describe(options), options, input=x, **moments)
    huge = LARGEST[data_type]
    x = rows(data_type, [1000.5, huge, 1e-3], [999.5, huge / 2, -2e-3])
    moments = {"mean": tensor(data_type, [1000, -huge, 0])}
    moments["variance"] = tensor(data_type, [0.3, huge, 0])
    yield case(
        "batchNormalization", "large mean, huge and zero variance", input=x, **moments, own=WIDE
    )


def _option_cases(data_type):
    x = sample(data_type, [2, 2, 2, 3])
    nhwc = {"layout": "nhwc", "epsilon": 0.1} | _affine(data_type, [3])
    for options in ({}, _affine(data_type, [2]), nhwc):
        yield case("instanceNormalization", describe(options), options, input=x)
    x = sample(data_type, [2, 2, 3])
    variants = [{}, {"axes": [2], "epsilon": 0.1}, _affine(data_type, [2, 3])]
    variants += [{"axes": [2, 0]} | _affine(data_type, [3, 2])]
    variants += [{"axes": []} | _affine(data_type, [])]
    for options in variants:
        yield case("layerNormalization", describe(options), options, input=x)
    yield case("layerNormalization", "scalar", input=sample(data_type, []))


def _hard_ranges(data_type):
    tiny, huge = TINIEST[data_type], LARGEST[data_type]
    offset = 1e6 if data_type == "float32" else 1000
    hard = {
        "mean large beside the spread": ([offset + d for d in (0.5, -1, 2, 0, 3.5, -2.5)], {}),
        "squares beyond the type's range": ([huge * f for f in (1, -1, 0.3, 0.9, -0.2, 0.7)], {}),
        "zero epsilon on subnormals": ([tiny * n for n in (1, 2, 3, 5, 8, 13)], {"epsilon": 0}),
        "equal values": ([offset + 0.1] * 6, {}),
    }
    for note, (values, options) in hard.items():
        yield case(
            "layerNormalization", note, options, input=tensor(data_type, values, [1, 6]), own=WIDE
        )
        x = tensor(data_type, values, [1, 1, 2, 3])
        yield case("instanceNormalization", note, options, input=x, own=WIDE)
