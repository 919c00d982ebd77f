"""Every operator's validation and shape inference, driven by the records in tests/records."""

import inspect
import json
import re
from functools import cache

import ml_dtypes  # noqa: F401 (gives numpy the names int4 and uint4)
import numpy as np
import pytest

from tests.records import NOT_IN_IDL, RECORDS, indexing, movement
from tests.records.record import ANY, FOUR_BIT, MAX_RANK, Operand, snake_case
from webnn_py import InvalidStateError, MLGraphBuilder, WebNNError, ml
from webnn_py.operators import OPERATORS

LABEL = "the label"
DEVICES = ("cpu", "gpu:cpu", "gpu:meta")
CONVERSIONS = ("cast", "quantizeLinear", "dequantizeLinear")
DATA_MOVEMENT = [record.name for record in movement.RECORDS + indexing.RECORDS]

each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)


@cache
def context_on(device):
    if device.startswith("gpu"):
        pytest.importorskip("torch")
    return ml.create_context(device_type=device)


@cache
def limits_of(name):
    """An operator's limits, by the operands' Python names."""
    limits = context_on("cpu").op_support_limits()[name]
    return {snake_case(operand): entry for operand, entry in limits.items()}


def as_list(value):
    return value if isinstance(value, list) else [value]


def each(function, value):
    return [function(item) for item in value] if isinstance(value, list) else function(value)


def operands_of(record):
    """The valid call's operands by name. The first of a list stands for the list."""
    firsts = {name: as_list(value)[0] for name, value in record.values.items()}
    return {name: first for name, first in firsts.items() if isinstance(first, Operand)}


def ones(operand):
    return np.ones(operand.shape, operand.data_type)


class Call:
    """A record's call, with changes, on a builder of its own."""

    def __init__(self, record, change=None, context=None, constants=False):
        self.record = record
        self.context = context or context_on("cpu")
        self.builder = MLGraphBuilder(self.context)
        self.constants = constants
        self.inputs = {}
        values = record.values | (change or {})
        self.values = {name: each(self._create, value) for name, value in values.items()}

    def _create(self, value):
        if not isinstance(value, Operand):
            return value
        if self.constants:
            return self.builder.constant(ones(value))
        name = f"x{len(self.inputs)}"
        self.inputs[name] = value
        return self.builder.input(name, value.shape, value.data_type)

    def __call__(self, label=LABEL):
        arguments = [self.values[name] for name in self.record.arguments]
        options = {name: self.values[name] for name in self.record.options}
        given = {name: value for name, value in options.items() if value is not None}
        return getattr(self.builder, self.record.method)(*arguments, **given, label=label)


def assert_runs(record, change, expected, device, constants=False):
    context = context_on(device)
    call = Call(record, change, context, constants)
    result = call()
    assert each(lambda item: Operand(item.data_type, item.shape), result) == expected, change

    wanted = {f"y{index}": item for index, item in enumerate(as_list(expected))}
    graph = call.builder.build(dict(zip(wanted, as_list(result), strict=True)))
    if device == "gpu:meta":
        sources, targets = (
            {name: context.create_tensor(item.shape, item.data_type) for name, item in side.items()}
            for side in (call.inputs, wanted)
        )
        context.dispatch(graph, sources, targets)
    else:
        arrays = context.compute(graph, {name: ones(item) for name, item in call.inputs.items()})
        assert all(isinstance(array, np.ndarray) for array in arrays.values()), change
        found = {name: Operand(array.dtype.name, array.shape) for name, array in arrays.items()}
        assert found == wanted, change


def assert_refused(call, *culprits):
    """The call raises a validation error that names operator, label and one of the culprits."""
    __tracebackhide__ = True
    try:
        call()
    except WebNNError as error:
        assert isinstance(error, TypeError)
        heading, _, rule = str(error).partition(": ")
        assert heading == f"{call.record.name} [{LABEL}]"
        assert set(culprits) & set(re.findall(r"\w+", rule)), f"{rule!r} names none of {culprits}"
    else:
        pytest.fail(f"accepted {call.values}")


def retyped(record, lead, data_type):
    """The change that gives `lead` and its followers another type, and the result of that."""
    operands = operands_of(record)
    old_type = operands[lead].data_type

    def follow(operand):
        return operand.of_type(data_type) if operand.data_type == old_type else operand

    group = [name for name, operand in operands.items() if operand.data_type == old_type]
    return {name: each(follow, record.values[name]) for name in group}, each(follow, record.result)


def unusable_values(name, valid):
    """Python values that cannot be converted to the IDL type that `valid` has."""
    if isinstance(valid, list):
        return [object(), "12", *([*valid[1:], bad] for bad in unusable_values(name, valid[0]))]
    if isinstance(valid, Operand):
        return [1.0, "x", ones(valid)]
    if isinstance(valid, bool):
        return ["false", [True]]
    if isinstance(valid, int):
        return ["1", 1.5, float("nan"), 2**32, [1], *([-1] if valid >= 0 else [])]
    if isinstance(valid, str):
        return ["unknown", valid.upper(), 1, [valid]]
    is_unrestricted = name in ("min_value", "max_value", "value")
    return ["1", [1.0], 1j, *([] if is_unrestricted else [float("nan"), float("inf")])]


def test_each_operator_has_one_record():
    assert sorted(record.name for record in RECORDS) == sorted(OPERATORS)


@each_record
def test_record_has_the_parameters_of_the_method(record):
    _, *parameters = inspect.signature(getattr(MLGraphBuilder, record.method)).parameters.values()
    required = [item.name for item in parameters if item.kind is not item.KEYWORD_ONLY]
    options = {item.name for item in parameters if item.kind is item.KEYWORD_ONLY}
    assert required == list(record.arguments)
    assert options - {"convention"} == {*record.options, "label"}  # See test_extended.py.


@each_record
@pytest.mark.parametrize("device", [*DEVICES, "npu", "npu:float16", "reference"])
def test_valid_calls_run_to_the_inferred_type_and_shape(record, device):
    for change, expected in [({}, record.result), *record.variants]:
        assert_runs(record, change, expected, device)


@each_record
@pytest.mark.parametrize("device", DEVICES)
def test_a_call_on_constants_alone_runs(record, device):
    assert_runs(record, {}, record.result, device, constants=True)


@pytest.mark.parametrize(
    ("record", "change"),
    [
        pytest.param(record, change, id=f"{record.name}: {rule}")
        for record in RECORDS
        for rule, change in record.wrong.items()
    ],
)
def test_wrong_call_is_refused(record, change):
    assert_refused(Call(record, change), *record.values, *limits_of(record.name))


@each_record
def test_limits_list_the_specifications_types(record):
    for lead, allowed in record.types.items():
        may_pack = record.name in (*CONVERSIONS, *DATA_MOVEMENT) and "int8" in allowed
        group, _ = retyped(record, lead, "float32")
        for name in group:
            listed = set(limits_of(record.name)[name]["dataTypes"])
            if may_pack and record.name in CONVERSIONS:
                assert listed == {*allowed, *FOUR_BIT}, name
            else:
                assert listed - set(FOUR_BIT if may_pack else ()) == set(allowed), name


@each_record
@pytest.mark.parametrize("device", DEVICES)
def test_every_listed_type_runs(record, device):
    for lead in record.types:
        for data_type in limits_of(record.name)[lead]["dataTypes"]:
            assert_runs(record, *retyped(record, lead, data_type), device)


@each_record
def test_limits_list_every_type_of_result(record):
    results = [record.result, *(result for _, result in record.variants)]
    for lead in record.types:
        listed = limits_of(record.name)[lead]["dataTypes"]
        results += [retyped(record, lead, data_type)[1] for data_type in listed]
    produced = [item for result in results for item in as_list(result)]
    outputs = [entry for name, entry in limits_of(record.name).items() if name.startswith("output")]
    for entry in outputs:
        assert set(entry["dataTypes"]) == {item.data_type for item in produced}
    ranks = [entry["rankRange"] for entry in outputs]
    for item in produced:
        assert any(rank["min"] <= len(item.shape) <= rank["max"] for rank in ranks), item


@each_record
def test_every_other_type_is_refused(record):
    for lead in record.types:
        for data_type in {*ANY, *FOUR_BIT} - set(limits_of(record.name)[lead]["dataTypes"]):
            change, _ = retyped(record, lead, data_type)
            assert_refused(Call(record, change), *change)


@each_record
def test_operands_that_share_a_type_may_not_differ(record):
    for lead, allowed in record.types.items():
        old_type = operands_of(record)[lead].data_type
        other_type = next(name for name in (*allowed, "int8") if name != old_type)
        group, _ = retyped(record, lead, other_type)
        for name in group.keys() - {lead}:
            assert_refused(Call(record, {name: group[name]}), name)


@each_record
def test_ranks_outside_the_limits_are_refused(record):
    for name, operand in operands_of(record).items():
        ranks = limits_of(record.name)[name]["rankRange"]
        assert ranks["min"] <= len(operand.shape) <= ranks["max"] <= MAX_RANK
        for rank in {ranks["min"] - 1, ranks["max"] + 1} & set(range(MAX_RANK + 1)):
            wrong = Operand(operand.data_type, (1,) * rank)
            change = {name: [wrong] if isinstance(record.values[name], list) else wrong}
            assert_refused(Call(record, change), name)


@each_record
def test_operands_of_another_builder_are_refused(record):
    stranger = Call(record)
    for name in operands_of(record):
        assert_refused(Call(record, {name: stranger.values[name]}), name)


@each_record
def test_values_of_the_wrong_python_type_are_refused(record):
    examples = {name: value for change, _ in record.variants for name, value in change.items()}
    for name, valid in record.values.items():
        unusable = unusable_values(name, examples[name] if valid is None else valid)
        for value in [*unusable, None] if name in record.arguments else unusable:
            assert_refused(Call(record, {name: value}), name)


@each_record
def test_tuples_and_numpy_numbers_serve_as_lists_and_numbers(record):
    call = Call(record)
    for name, value in call.values.items():
        value = each(lambda x: np.array(x)[()] if isinstance(x, int | float) else x, value)
        call.values[name] = tuple(value) if isinstance(value, list) else value
    assert each(lambda item: Operand(item.data_type, item.shape), call()) == record.result


@each_record
def test_label_must_be_text(record):
    with pytest.raises(TypeError, match="label") as caught:
        Call(record)(label=7)
    assert isinstance(caught.value, WebNNError)


@each_record
def test_a_built_builder_refuses(record):
    call = Call(record)
    call.builder.build({"y": as_list(call())[0]})
    with pytest.raises(InvalidStateError):
        call()


@each_record
def test_a_builder_of_a_lost_context_refuses(record):
    call = Call(record, context=ml.create_context())
    call.context.destroy()
    with pytest.raises(InvalidStateError):
        call()


@pytest.mark.parametrize("control", ["\u202e", "\u2066", "\x1b", "\n"])
def test_control_characters_in_a_label_do_not_reach_the_message(control):
    builder = MLGraphBuilder(context_on("cpu"))
    with pytest.raises(TypeError, match=r"left.*right") as caught:
        builder.sqrt(builder.input("x", [1], "int32"), label=f"left{control}right")
    assert control not in str(caught.value)


@pytest.mark.parametrize("device", ["cpu", "gpu:cpu", "npu"])
def test_limits_have_the_keys_of_a_browsers(shared, device):
    def keys(value):
        return {key: keys(item) for key, item in value.items()} if isinstance(value, dict) else None

    browser = json.loads((shared / "limits/chromium-147-cpu.json").read_text(encoding="utf-8"))
    ours = context_on(device).op_support_limits()
    assert keys({name: ours[name] for name in ours.keys() - NOT_IN_IDL}) == keys(browser)
    assert json.loads(json.dumps(ours)) == ours
