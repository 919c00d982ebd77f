"""Each operator's tolerance is WPT's. The numbers here come from WPT's rules, worked by hand."""

import pytest

from tests.records import RECORDS
from tests.records.record import Operand, f32, i32
from webnn_py import MLGraphBuilder, ml
from webnn_py.api.graph import source_of
from webnn_py.conformance.building import build_case
from webnn_py.conformance.running import built_in_tolerance
from webnn_py.conformance.suite import read_table
from webnn_py.operators.tolerance import graph_tolerance

# For float32 and float16. An operator that WPT's tables do not list has a share of 0.
ULPS = {
    (0, 0): "abs argMax argMin ceil clamp concat equal expand floor gather gatherElements gatherND "
    "greater greaterOrEqual identity isInfinite isNaN lesser lesserOrEqual logicalAnd logicalNot "
    "logicalOr logicalXor max maxPool2d min neg notEqual pad reduceMax reduceMin relu reshape "
    "reverse roundEven scatterElements scatterND sign slice split tile transpose triangular where",
    (1, 1): "add cast dequantizeLinear lstmCell mul prelu quantizeLinear sqrt sub",
    (1, 2): "leakyRelu",
    (2, 2): "div hardSigmoid linear reciprocal",
    (3, 3): "gruCell lstm softsign",
    (4, 4): "hardSwish",
    (6, 6): "batchNormalization gru",
    (14, 14): "layerNormalization",
    (18, 18): "elu gelu softplus",
    (32, 1): "exp",
    (32, 2): "pow",
    (34, 10): "sigmoid",
    (840, 8400): "instanceNormalization",
}
ABSOLUTE = {(2**-10, 2**-9): "cos erf sin tan tanh", (2**-10, 2**-10): "log"}
FIXED = {
    name: [(metric, value) for value in values]
    for metric, table in (("ULP", ULPS), ("ATOL", ABSOLUTE))
    for values, names in table.items()
    for name in names.split()
}

BLOCK, PLANES = f32(3, 5, 7), f32(1, 6, 7, 9)
A, B, C = f32(3, 5), f32(5, 7), f32(7)
BY_SIZE = [
    ("matmul", [f32(2, 3, 5), B], {}, 10),
    ("gemm", [A, B], {}, 10),
    ("gemm", [f32(5, 3), B], {"a_transpose": True}, 10),
    ("gemm", [A, B], {"alpha": 2, "beta": 2}, 11),
    ("gemm", [A, B], {"c": C}, 11),
    ("gemm", [A, B], {"c": C, "beta": 0}, 10),
    ("gemm", [A, B], {"c": C, "alpha": 2, "beta": 2}, 13),
    ("conv2d", [PLANES, f32(4, 6, 2, 5)], {"bias": f32(4)}, 120),
    ("conv2d", [PLANES, f32(4, 3, 2, 5)], {"groups": 2}, 60),
    ("conv2d", [PLANES, f32(2, 5, 9, 4)], {"input_layout": "nhwc", "filter_layout": "hwio"}, 180),
    ("conv_transpose2d", [PLANES, f32(6, 4, 2, 5)], {}, 120),
    ("conv_transpose2d", [PLANES, f32(6, 4, 2, 5)], {"groups": 3}, 40),
    ("softmax", [BLOCK, 2], {}, 24),
    ("average_pool2d", [PLANES], {}, 65),
    ("average_pool2d", [PLANES], {"layout": "nhwc"}, 44),
    ("l2_pool2d", [PLANES], {"window_dimensions": [2, 3]}, 8),
    ("cumulative_sum", [BLOCK, 1], {}, 4),
    ("cumulative_sum", [i32(3, 5), 1], {}, 0),
    ("reduce_sum", [BLOCK], {}, 105),
    ("reduce_sum", [BLOCK], {"axes": []}, 1),
    ("reduce_l1", [BLOCK], {"axes": [0, 2]}, 21),
    ("reduce_product", [BLOCK], {"axes": [0, 2]}, 21),
    ("reduce_mean", [BLOCK], {"axes": [0, 2]}, 23),
    ("reduce_sum_square", [BLOCK], {"axes": [0, 2]}, 42),
    ("reduce_l2", [BLOCK], {"axes": [0, 2]}, 44),
    ("reduce_log_sum", [BLOCK], {"axes": [0, 2]}, 39),
    ("reduce_log_sum_exp", [BLOCK], {"axes": [0, 2]}, 60),
    ("resample2d", [PLANES], {}, 0),
    ("resample2d", [PLANES], {"mode": "linear"}, 84),
    ("resample2d", [PLANES.of_type("float16")], {"mode": "linear"}, 10),
    ("resample2d", [PLANES.of_type("uint8")], {"mode": "linear"}, 1),
    ("sub", [i32(2), i32(2)], {}, 0),
    ("cast", [f32(2), "int32"], {}, 0),
]


def graph_of(method, arguments, options):
    builder, inputs = MLGraphBuilder(ml.create_context()), []

    def given(value):
        if isinstance(value, Operand):
            inputs.append(builder.input(f"x{len(inputs)}", value.shape, value.data_type))
            return inputs[-1]
        return list(map(given, value)) if isinstance(value, list) else value

    options = {name: given(value) for name, value in options.items()}
    result = getattr(builder, method)(*map(given, arguments), **options)
    return source_of(builder.build({"y": result[0] if isinstance(result, list) else result}))


@pytest.mark.parametrize("name", FIXED)
def test_fixed_tolerances(name):
    (record,) = [record for record in RECORDS if record.name == name]
    nodes = graph_of(record.method, [], record.values).nodes
    assert [graph_tolerance(nodes, t) for t in ("float32", "float16")] == FIXED[name]


@pytest.mark.parametrize(("method", "arguments", "options", "ulps"), BY_SIZE)
def test_tolerances_that_follow_the_call(method, arguments, options, ulps):
    graph = graph_of(method, arguments, options)
    assert graph_tolerance(graph.nodes, graph.outputs["y"].descriptor.data_type) == ("ULP", ulps)


@pytest.mark.parametrize(("data_type", "ulps"), [("float32", 16 + 34), ("float16", 16 + 10)])
def test_the_shares_of_several_operators_add_up_in_ulp(data_type, ulps):
    builder = MLGraphBuilder(ml.create_context())
    y = builder.sigmoid(builder.tanh(builder.input("x", [1], data_type)))
    assert graph_tolerance(source_of(builder.build({"y": y})).nodes, data_type) == ("ULP", ulps)


# Where the tables of May 2025 differ from today's WPT, whose rule ours is: ours minus theirs.
CHANGED_SINCE = {"max": -1, "reduce_l2": 1}
# In a graph of several operators, those tables leave these out of the sum, and our rule does not.
UNLISTED = {"quantizeLinear", "dequantizeLinear", "div"}


def test_our_rule_gives_the_tolerance_of_wpts_own_cases(shared):
    context, count = ml.create_context(), 0
    for path in sorted((shared / "wpt/conformance").glob("*.json")):
        for case in read_table(path).cases:
            if case.skip_reason or (len(case.calls) > 1 and UNLISTED.intersection(case.operators)):
                continue
            metric, value = case.tolerance
            ours = built_in_tolerance(case, build_case(case, context).graph)
            assert ours == (metric, value + CHANGED_SINCE.get(path.stem, 0)), case.name
            count += 1
    assert count > 1800
