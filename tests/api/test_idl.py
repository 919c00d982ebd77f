"""The interface against the IDL: ../shared/spec/index.bs, or the one at WEBNN_SPEC."""

import inspect
import json
import os
import re
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from tests.records import NOT_IN_IDL, RECORDS
from tests.records.record import snake_case
from webnn_py import MLGraphBuilder, ml

# What we have and the IDL lacks, or the reverse, as (owner, member): reason.
DEPARTURES = {
    ("MLOperandDataType", "int4"): "WPT tests 4-bit quantization",
    ("MLOperandDataType", "uint4"): "WPT tests 4-bit quantization",
    ("MLContextOptions", "device_type"): "WPT chooses its device with it",
    ("MLContext", "compute"): "runs a graph on arrays, with no tensors to manage",
    ("MLContext", "device"): "names what really runs",
    ("MLContextOptions", "extended"): "adds what neighbouring formats have",
    ("cast", "convention"): "rounds as a neighbour does, on an extended context",
    ("quantizeLinear", "convention"): "rounds as a neighbour does, on an extended context",
    ("MLGraph", "save"): "stores a graph",
    ("MLGraph", "inputs"): "tells the caller what a graph takes",
    ("MLGraph", "outputs"): "tells the caller what a graph gives",
    ("MLGraph", "devices"): "a proposal, which Chromium has and WPT tests",
    ("MLGraph", "export"): "writes it as ONNX or JavaScript",
    ("MLGraph", "placement"): "says what ran each node",
} | {("MLGraphBuilder", snake_case(name)): "its record says so" for name in NOT_IN_IDL}

# The IDL gives these no default. The specification's steps do, and a signature may show it.
DEFAULTS_IN_STEPS = {
    "padding": [(0, 0, 0, 0)],
    "strides": [(1, 1)],
    "dilations": [(1, 1)],
    "output_padding": [(0, 0)],
    "scales": [(1.0, 1.0)],
    "axes": [(2, 3)],
    "activations": [("sigmoid", "tanh"), ("sigmoid", "tanh", "tanh")],
}

SPECIFIED = [record for record in RECORDS if record.in_idl]
each_record = pytest.mark.parametrize("record", SPECIFIED, ids=lambda record: record.name)


@pytest.fixture(scope="module")
def idl(request):
    path = os.environ.get("WEBNN_SPEC") or request.getfixturevalue("shared") / "spec/index.bs"
    text = Path(path).read_text(encoding="utf-8-sig")
    blocks = re.findall(r'<script type="?idl"?>(.*?)</script>', text, re.S)
    return pytest.importorskip("widlparser").Parser("\n".join(blocks))


def members(idl, name):
    """The members of an interface or dictionary, with its partial and inherited ones."""
    found = {}
    for part in (construct for construct in idl if construct.name == name):
        if part.inheritance:
            found |= members(idl, part.inheritance.base)
        found |= {member.name: member for member in part if member.name != "constructor"}
    return found


def enum_values(idl, name):
    enums = (item for item in idl if item.idl_type == "enum" and item.name == name)
    return [json.loads(value.value) for enum in enums for value in enum.enum_values]


def type_name(item):
    return str(item.type).strip()


def idl_parameters(idl, operator):
    """An operator's required arguments and its options, by their Python names."""
    *required, options = members(idl, "MLGraphBuilder")[operator].member.arguments
    return (
        {snake_case(argument.name): argument for argument in required},
        {snake_case(name): member for name, member in members(idl, type_name(options)).items()},
    )


def keyword_defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {item.name: item.default for item in parameters if item.kind is item.KEYWORD_ONLY}


def literals(annotation):
    if get_origin(annotation) is Literal:
        return set(get_args(annotation))
    return set().union(*map(literals, get_args(annotation)))


def assert_same_names(owner, ours, theirs):
    assert set(ours) ^ set(theirs) == {member for key, member in DEPARTURES if key == owner}, owner


def assert_same_options(owner, function, options):
    ours = keyword_defaults(function)
    assert_same_names(owner, ours, options)
    for name, member in options.items():
        if member.default:
            default = json.loads(member.default.value)
            assert ours[name] == default, name
            assert isinstance(ours[name], bool) == isinstance(default, bool), name
        else:
            assert ours[name] in [None, *DEFAULTS_IN_STEPS.get(name, [])], name


def test_records_name_the_operators_of_the_idl(idl):
    operators = members(idl, "MLGraphBuilder").keys() - {"input", "constant", "build"}
    assert operators == {record.name for record in SPECIFIED}


@each_record
def test_arguments_options_and_defaults(idl, record):
    required, options = idl_parameters(idl, record.name)
    method = getattr(MLGraphBuilder, record.method)
    _, *parameters = inspect.signature(method).parameters.values()
    positional = [item for item in parameters if item.kind is not item.KEYWORD_ONLY]
    assert [item.name for item in positional] == list(required)
    assert all(item.default is item.empty for item in positional)
    assert_same_options(record.name, method, options)


@each_record
def test_enums_are_annotated_with_their_values(idl, record):
    hints = get_type_hints(getattr(MLGraphBuilder, record.method))
    required, options = idl_parameters(idl, record.name)
    for name, item in (required | options).items():
        enum = type_name(item).removeprefix("sequence<").removesuffix(">")
        if enum != "MLOperandDataType":  # A plain str: the context's limits say which exist.
            assert_same_names(enum, literals(hints[name]), enum_values(idl, enum))


def test_data_types(idl):
    limits = ml.create_context().op_support_limits()
    for role in ("input", "constant", "output"):
        theirs = enum_values(idl, "MLOperandDataType")
        assert_same_names("MLOperandDataType", limits[role]["dataTypes"], theirs)


def test_context_options(idl):
    options = {snake_case(name): item for name, item in members(idl, "MLContextOptions").items()}
    assert_same_options("MLContextOptions", ml.create_context, options)
    preferences = literals(get_type_hints(ml.create_context)["power_preference"])
    assert_same_names("MLPowerPreference", preferences, enum_values(idl, "MLPowerPreference"))


def test_interfaces_have_the_members_of_the_idl(idl):
    context = ml.create_context()
    builder = MLGraphBuilder(context)
    operand = builder.neg(builder.input("x", [1], "float32"))
    instances = {
        "ML": ml,
        "MLContext": context,
        "MLGraphBuilder": builder,
        "MLOperand": operand,
        "MLTensor": context.create_tensor([1], "float32"),
        "MLGraph": builder.build({"y": operand}),
    }
    for name, instance in instances.items():
        public = [member for member in dir(instance) if not member.startswith("_")]
        assert_same_names(name, public, map(snake_case, members(idl, name)))


def test_limits_have_the_members_of_the_idl(idl):
    def check(value, dictionary):
        expected = members(idl, dictionary)
        assert value.keys() == expected.keys(), dictionary
        for name, item in value.items():
            if isinstance(item, dict):
                check(item, type_name(expected[name]))

    limits = ml.create_context().op_support_limits()
    check({name: limits[name] for name in limits.keys() - NOT_IN_IDL}, "MLOpSupportLimits")
