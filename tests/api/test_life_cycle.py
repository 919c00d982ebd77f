"""Contexts, tensors, constants, build, dispatch and compute, by the specification's steps."""

from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.records.record import ANY, FOUR_BIT, MAX_DIMENSION, MAX_RANK
from webnn_py import InvalidStateError, MLGraphBuilder, WebNNError, ml

DATA = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)
DATA.flags.writeable = False
UNFIT_DATA = {
    "wider type": DATA.astype(np.float64),
    "other type of the same size": DATA.astype(np.int32),
    "other shape of the same size": DATA.reshape(3, 2).copy(),
    "shape that would broadcast": DATA[0].copy(),
    "too many elements": np.zeros(7, np.float32),
    "too few bytes": bytearray(23),
    "too many bytes": bytearray(25),
    "one byte for each element": np.zeros((2, 3), np.uint8),
    "bytes as int8": np.zeros(24, np.int8),
    "text": "x" * 24,
}
BAD_DESCRIPTORS = {
    "zero": ([2, 0], "float32"),
    "negative": ([-1], "float32"),
    "fraction": ([1.5], "float32"),
    "named dimension": (["batch"], "float32"),
    "shape is a number": (3, "float32"),
    "dimension too large": ([MAX_DIMENSION + 1], "uint8"),
    "too many elements": ([2**16, 2**16], "uint4"),
    "too many bytes": ([2**30], "float32"),
    "rank too high": ([1] * (MAX_RANK + 1), "float32"),
    "unknown type": ([1], "float64"),
    "extended type": ([1], "bfloat16"),
}


def cases(name, table):
    return pytest.mark.parametrize(name, table.values(), ids=table)


@contextmanager
def refused(match=None):
    with pytest.raises(TypeError, match=match) as caught:
        yield
    assert isinstance(caught.value, WebNNError)


def assert_same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


@pytest.fixture(params=["cpu", "gpu:cpu", "npu"])
def context(request):
    if request.param.startswith("gpu"):
        pytest.importorskip("torch")
    return ml.create_context(device_type=request.param)


@pytest.fixture
def builder(context):
    return MLGraphBuilder(context)


def tensor_on(context, shape=DATA.shape, data_type="float32"):
    return context.create_tensor(shape, data_type, readable=True, writable=True)


def graph_on(context, operator="neg"):
    builder = MLGraphBuilder(context)
    x = builder.input("x", DATA.shape, "float32")
    return builder.build({"y": getattr(builder, operator)(x)})


def value_of(context, builder, operand):
    return context.compute(builder.build({"y": builder.identity(operand)}), {})["y"]


def through_constant(context, data, shape, data_type):
    builder = MLGraphBuilder(context)
    operand = builder.constant(data, shape=shape, data_type=data_type)
    return lambda: value_of(context, builder, operand)


def through_constant_tensor(context, data, shape, data_type):
    tensor = context.create_constant_tensor(data, shape=shape, data_type=data_type)
    builder = MLGraphBuilder(context)
    return lambda: value_of(context, builder, builder.constant(tensor))


def through_tensor(context, data, shape, data_type):
    tensor = tensor_on(context, shape, data_type)
    context.write_tensor(tensor, data)
    return lambda: context.read_tensor(tensor)


def through_compute(context, data, shape, data_type):
    builder = MLGraphBuilder(context)
    graph = builder.build({"y": builder.identity(builder.input("x", shape, data_type))})
    result = context.compute(graph, {"x": data})["y"]
    return lambda: result


def raw_forms(store, raw):
    """To compute, a uint8 array is an array of another type, such as an image, and not bytes."""
    arrays = [] if store is through_compute else [np.frombuffer(raw, np.uint8)]
    return [raw, bytearray(raw), memoryview(raw), *arrays]


@pytest.mark.parametrize(
    "store", [through_constant, through_constant_tensor, through_tensor, through_compute]
)
class TestData:
    """Each way in for data. `store` hands it over and returns a function that reads it back."""

    def test_every_type_keeps_its_extremes(self, context, store):
        for data_type in (*ANY, *FOUR_BIT):
            limits = (np.finfo if "float" in data_type else ml_dtypes.iinfo)(np.dtype(data_type))
            data = np.array([limits.min, 1, limits.max], data_type)
            assert_same(store(context, data, [3], data_type)(), data)

    def test_a_scalar_stays_a_scalar(self, context, store):
        data = np.array(2.5, np.float32)
        assert_same(store(context, data, [], "float32")(), data)

    def test_later_changes_to_the_source_change_nothing(self, context, store):
        array, raw = DATA.copy(), bytearray(DATA.tobytes())
        readers = [store(context, data, DATA.shape, "float32") for data in (array, raw)]
        array[:] = 0
        raw[:] = bytes(len(raw))
        for read in readers:
            assert_same(read(), DATA)

    def test_flat_strided_and_read_only_arrays_are_read_in_row_order(self, context, store):
        backwards = DATA[::-1, ::-1].copy()[::-1, ::-1]
        for data in (DATA, DATA.ravel(), np.asfortranarray(DATA), backwards):
            assert_same(store(context, data, DATA.shape, "float32")(), DATA)

    def test_raw_bytes_are_reinterpreted(self, context, store):
        for raw in raw_forms(store, DATA.tobytes()):
            assert_same(store(context, raw, DATA.shape, "float32")(), DATA)

    def test_four_bit_bytes_have_the_first_element_in_the_low_bits(self, context, store):
        for data_type, values in {"uint4": [1, 15, 8], "int4": [1, -1, -8]}.items():
            for raw in raw_forms(store, b"\xf1\x08"):
                read = store(context, raw, [3], data_type)
                assert_same(read(), np.array(values, data_type))

    def test_unpacked_four_bit_bytes_are_refused(self, context, store):
        with refused():
            store(context, np.array([1, 2, 3], np.uint8), [3], "uint4")

    @cases("data", UNFIT_DATA)
    def test_data_that_does_not_fit_is_refused(self, context, store, data):
        with refused():
            store(context, data, DATA.shape, "float32")

    @cases("descriptor", BAD_DESCRIPTORS)
    def test_a_bad_descriptor_is_refused(self, store, descriptor):
        with refused():
            store(ml.create_context(), bytes(4), *descriptor)


class TestContext:
    @pytest.mark.parametrize("preference", ["default", "high-performance", "low-power"])
    def test_without_acceleration_every_preference_computes(self, preference):
        context = ml.create_context(power_preference=preference, accelerated=False)
        assert context.accelerated is False
        assert_same(context.compute(graph_on(context), {"x": DATA})["y"], -DATA)

    @pytest.mark.parametrize("option", ["device_type", "power_preference"])
    def test_an_unknown_option_value_is_refused(self, option):
        with refused("xpu"):
            ml.create_context(**{option: "xpu"})

    def test_only_a_real_gpu_is_accelerated(self, context):
        assert context.accelerated is False

    def test_changing_the_limits_returned_changes_nothing(self, context):
        context.op_support_limits()["abs"]["input"]["dataTypes"].clear()
        assert "float32" in context.op_support_limits()["abs"]["input"]["dataTypes"]

    def test_destroy_loses_this_context_only_and_may_be_repeated(self, context):
        other = ml.create_context()
        assert context.lost is None
        context.destroy()
        message = context.lost.message
        context.destroy()
        assert "destroy" in message
        assert context.lost.message == message
        assert other.lost is None

    def test_a_lost_context_refuses_all_work(self, context, builder):
        graph, source, target = graph_on(context), tensor_on(context), tensor_on(context)
        y = builder.neg(builder.input("x", [1], "float32"))
        context.destroy()
        for work in (
            lambda: MLGraphBuilder(context),
            lambda: builder.input("z", [1], "float32"),
            lambda: builder.constant(DATA),
            lambda: builder.build({"y": y}),
            lambda: tensor_on(context),
            lambda: context.create_constant_tensor(DATA),
            lambda: context.read_tensor(source),
            lambda: context.write_tensor(source, DATA),
            lambda: context.dispatch(graph, {"x": source}, {"y": target}),
            lambda: context.compute(graph, {"x": DATA}),
        ):
            with pytest.raises(InvalidStateError):
                work()

    def test_a_builder_needs_a_context(self):
        with refused("context"):
            MLGraphBuilder("cpu")


class TestTensor:
    def test_a_new_tensor_describes_itself_and_holds_zeros(self, context):
        tensor = context.create_tensor([2, 3], "int32", readable=True)
        assert (tensor.shape, tensor.data_type) == ((2, 3), "int32")
        assert (tensor.readable, tensor.writable, tensor.constant) == (True, False, False)
        assert_same(context.read_tensor(tensor), np.zeros((2, 3), np.int32))

    def test_a_constant_tensor_describes_itself(self, context):
        tensor = context.create_constant_tensor(DATA)
        assert (tensor.shape, tensor.data_type) == ((2, 3), "float32")
        assert (tensor.readable, tensor.writable, tensor.constant) == (False, False, True)

    def test_reading_and_writing_need_permission(self, context):
        plain = context.create_tensor(DATA.shape, "float32")
        for tensor in (plain, context.create_constant_tensor(DATA)):
            with refused("readable"):
                context.read_tensor(tensor)
            with refused("writable"):
                context.write_tensor(tensor, DATA)

    def test_only_a_live_tensor_of_this_context_is_read_or_written(self, context):
        destroyed = tensor_on(context)
        destroyed.destroy()
        destroyed.destroy()
        for tensor in (destroyed, tensor_on(ml.create_context()), DATA):
            with refused():
                context.read_tensor(tensor)
            with refused():
                context.write_tensor(tensor, DATA)

    def test_what_was_read_is_a_copy(self, context):
        tensor = tensor_on(context)
        context.write_tensor(tensor, DATA)
        context.read_tensor(tensor)[:] = 0
        earlier = context.read_tensor(tensor)
        context.write_tensor(tensor, -DATA)
        assert_same(earlier, DATA)

    def test_reading_fills_a_given_buffer(self, context):
        tensor = tensor_on(context)
        context.write_tensor(tensor, DATA)
        typed = [np.zeros(6, np.float32), *(np.zeros_like(DATA, order=order) for order in "CF")]
        for buffer in (*typed, np.zeros(24, np.uint8), bytearray(24), memoryview(bytearray(24))):
            context.read_tensor(tensor, buffer)
            assert np.asarray(buffer).tobytes() == DATA.tobytes()

    def test_reading_four_bit_values_as_bytes_packs_them(self, context):
        tensor, buffer = tensor_on(context, [3], "int4"), bytearray(2)
        context.write_tensor(tensor, np.array([1, -1, -8], ml_dtypes.int4))
        context.read_tensor(tensor, buffer)
        assert buffer == b"\xf1\x08"

    @cases("buffer", UNFIT_DATA | {"immutable bytes": bytes(24), "read-only array": DATA})
    def test_reading_into_a_buffer_that_does_not_fit_is_refused(self, context, buffer):
        with refused():
            context.read_tensor(tensor_on(context), buffer)


class TestBuilder:
    @pytest.mark.parametrize(
        ("number", "data_type", "expected"),
        [
            (0.1, "float32", 0.1),
            (1e6, "float16", np.inf),
            (2**63 - 1, "int64", 2**63 - 1),
            (2**64 - 1, "uint64", 2**64 - 1),
            (2**32 - 1, "uint32", 2**32 - 1),
            (300, "int8", 127),
            (-1, "uint8", 0),
            (float("-inf"), "int32", -(2**31)),
            (float("nan"), "int32", 0),
        ],
    )
    def test_a_number_is_cast_to_a_scalar(self, context, builder, number, data_type, expected):
        operand = builder.constant(number, data_type=data_type)
        assert_same(value_of(context, builder, operand), np.array(expected, data_type))

    def test_a_constant_must_have_a_type_of_webnn(self, builder):
        for data in (np.zeros(2, np.float64), np.zeros(2, bool), bytes(4), None):
            with refused():
                builder.constant(data)

    def test_a_tensor_must_be_a_live_constant_of_this_context(self, context, builder):
        destroyed = context.create_constant_tensor(DATA)
        destroyed.destroy()
        foreign = ml.create_context().create_constant_tensor(DATA)
        for tensor in (destroyed, foreign, tensor_on(context)):
            with refused():
                builder.constant(tensor)

    def test_a_constant_tensor_may_be_destroyed_after_build_but_not_before(self, context, builder):
        tensor, late = context.create_constant_tensor(DATA), MLGraphBuilder(context)
        graph = builder.build({"y": builder.neg(builder.constant(tensor))})
        y = late.neg(late.constant(tensor))
        tensor.destroy()
        assert_same(context.compute(graph, {})["y"], -DATA)
        with refused("destroyed"):
            late.build({"y": y})

    @pytest.mark.parametrize("name", ["", None, 3])
    def test_inputs_and_outputs_need_names(self, builder, name):
        with refused("name"):
            builder.input(name, [1], "float32")
        with refused("name"):
            builder.build({name: builder.neg(builder.constant(DATA))})

    def test_a_repeated_input_name_is_refused_by_build(self, builder):
        first, second = (builder.input("twice", [1], "float32") for _ in range(2))
        with refused("twice"):
            builder.build({"y": builder.add(first, second)})

    def test_the_graph_has_only_the_inputs_that_it_needs(self, builder):
        x = builder.input("x", [2], "int32")
        builder.neg(builder.input("unused", [1], "float32"))
        builder.input("x", [3], "float32")
        graph = builder.build({"y": builder.cast(x, "float16")})
        described = [
            {name: (item.shape, item.data_type) for name, item in side.items()}
            for side in (graph.inputs, graph.outputs)
        ]
        assert described == [{"x": ((2,), "int32")}, {"y": ((2,), "float16")}]

    def test_outputs_must_be_results_of_this_builder(self, context, builder):
        x, other = builder.input("x", DATA.shape, "float32"), MLGraphBuilder(context)
        y = builder.neg(x)
        strays = (x, builder.constant(DATA), other.neg(other.constant(DATA)), DATA, [y])
        for outputs in ({}, y, [y], *({"y": y, "z": stray} for stray in strays)):
            with refused():
                builder.build(outputs)
        assert_same(context.compute(builder.build({"y": y}), {"x": DATA})["y"], -DATA)

    def test_a_builder_builds_once(self, builder):
        y = builder.neg(builder.constant(DATA))
        builder.build({"y": y})
        for work in (
            lambda: builder.build({"y": y}),
            lambda: builder.input("x", [1], "float32"),
            lambda: builder.constant(DATA),
        ):
            with pytest.raises(InvalidStateError):
                work()

    def test_later_changes_to_a_list_of_options_change_nothing(self, context, builder):
        permutation = [1, 0]
        y = builder.transpose(builder.constant(DATA), permutation=permutation)
        permutation.reverse()
        assert_same(value_of(context, builder, y), DATA.T)

    def test_depth_is_not_limited_by_recursion(self, context, builder):
        y, one = builder.input("x", [], "int32"), builder.constant(1, data_type="int32")
        for _ in range(3000):
            y = builder.add(y, one)
        assert context.compute(builder.build({"y": y}), {"x": np.array(5, np.int32)})["y"] == 3005


class TestRunning:
    def test_dispatches_chain_through_a_tensor_without_permissions(self, context):
        source, target = tensor_on(context), tensor_on(context)
        middle = context.create_tensor(DATA.shape, "float32")
        context.write_tensor(source, DATA)
        context.dispatch(graph_on(context, "abs"), {"x": source}, {"y": middle})
        context.dispatch(graph_on(context), {"x": middle}, {"y": target})
        assert_same(context.read_tensor(target), -abs(DATA))
        assert_same(context.read_tensor(source), DATA)

    def test_a_result_outlives_its_graph_and_its_input(self, context):
        graph, source, target = (
            graph_on(context, "identity"),
            tensor_on(context),
            tensor_on(context),
        )
        context.write_tensor(source, DATA)
        context.dispatch(graph, {"x": source}, {"y": target})
        context.write_tensor(source, -DATA)
        source.destroy()
        graph.destroy()
        assert_same(context.read_tensor(target), DATA)

    def test_results_share_nothing_with_each_other_or_the_graph(self, context, builder):
        y = builder.identity(builder.constant(DATA))
        graph = builder.build({"first": y, "second": y})
        results = context.compute(graph, {})
        results["first"][:] = 0
        assert_same(results["second"], DATA)
        assert_same(context.compute(graph, {})["first"], DATA)

    def test_dispatch_needs_exactly_the_tensors_that_the_graph_describes(self, context):
        graph, good, destroyed = graph_on(context), tensor_on(context), tensor_on(context)
        destroyed.destroy()
        unfit = (
            good,  # It is on the other side already.
            destroyed,
            tensor_on(ml.create_context()),
            context.create_constant_tensor(DATA),
            tensor_on(context, [6]),
            tensor_on(context, data_type="int32"),
            DATA,
        )

        def wrong_sides(name):
            spare = tensor_on(context)
            yield from ({}, [spare], {"z": spare}, {name: spare, "z": tensor_on(context)})
            yield from ({name: tensor} for tensor in unfit)

        for inputs in wrong_sides("x"):
            with refused():
                context.dispatch(graph, inputs, {"y": good})
        for outputs in wrong_sides("y"):
            with refused():
                context.dispatch(graph, {"x": good}, outputs)

    def test_one_tensor_cannot_receive_two_outputs(self, context, builder):
        y, tensor = builder.neg(builder.constant(DATA)), tensor_on(context)
        graph = builder.build({"first": y, "second": y})
        with refused():
            context.dispatch(graph, {}, {"first": tensor, "second": tensor})

    def test_compute_needs_exactly_the_inputs_of_the_graph(self, context):
        for inputs in ({}, {"z": DATA}, {"x": DATA, "z": DATA}, [DATA]):
            with refused():
                context.compute(graph_on(context), inputs)

    def test_compute_does_not_take_a_uint8_array_for_bytes(self, context):
        with refused("uint8"):
            context.compute(graph_on(context), {"x": np.zeros(DATA.nbytes, np.uint8)})

    def test_only_a_live_graph_of_this_context_runs(self, context):
        destroyed = graph_on(context)
        destroyed.destroy()
        destroyed.destroy()
        for graph, failure in (
            (destroyed, lambda: pytest.raises(InvalidStateError)),
            (graph_on(ml.create_context()), refused),
            (None, refused),
        ):
            with failure():
                context.dispatch(graph, {"x": tensor_on(context)}, {"y": tensor_on(context)})
            with failure():
                context.compute(graph, {"x": DATA})
