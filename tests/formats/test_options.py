"""Every attribute and option in the installed schemas is followed, refused, or cannot matter.

A reader refuses any that its handler leaves unread. So a new one is never ignored in silence, and
these tests fail until someone has decided what becomes of it.
"""

import re
from pathlib import Path

import onnx
import pytest

from tests.judges.libraries import judged_by
from webnn_py import formats
from webnn_py.formats.onnx.handlers import HANDLERS as ONNX_HANDLERS

ONNX_REFUSED = {
    *("Constant.sparse_value", "Constant.value_string", "Constant.value_strings"),
    *(f"GroupQueryAttention.{part}_norm_epsilon" for part in ("q", "k", "qk")),
}
TFLITE_REFUSED = {"quantSpec", "diagonalRecurrentTensors"}
# Tables whose names do not follow from an operator's.
TFLITE_TABLES = {"Pool2D", "Reducer", "L2Norm", "SequenceRNN", "VarHandle", "CallOnce"}


def strings_in(folder):
    paths = (Path(formats.__file__).parent / folder).rglob("*.py")
    return set(re.findall(r'"(\w+)"', "".join(path.read_text("utf-8") for path in paths)))


@judged_by(onnx="1.24", onnxruntime="1.32")
def test_onnx_attributes():
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.name in ONNX_HANDLERS]
    # Each version that a model of opset 11 or later can have.
    schemas = [s for s in schemas if s.since_version >= 11 or s.since_version == in_opset_11(s)]
    theirs = pytest.importorskip("onnxruntime.capi.onnxruntime_pybind11_state")
    schemas += [
        s for s in theirs.get_all_operator_schema() if f"{s.domain}.{s.name}" in ONNX_HANDLERS
    ]
    known = strings_in("onnx") | {f"value_{kind}" for kind in ("float", "floats", "int", "ints")}
    unread = {f"{s.name}.{name}" for s in schemas for name in s.attributes if name not in known}
    assert unread == ONNX_REFUSED


def in_opset_11(found):
    is_there = not found.domain and onnx.defs.has(found.name, 11)
    return is_there and onnx.defs.get_schema(found.name, 11).since_version


@judged_by(ai_edge_litert="2.4")
def test_tflite_options():
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    from webnn_py.formats.tflite.handlers import HANDLERS as TFLITE_HANDLERS
    from webnn_py.formats.tflite.node import HARMLESS_OPTIONS

    handled = {name.replace("_", "").lower() for name in TFLITE_HANDLERS}
    tables = {k[:-8]: table for k, table in vars(schema).items() if k.endswith("OptionsT")}
    used = [t for name, t in tables.items() if name.lower() in handled or name in TFLITE_TABLES]
    known = strings_in("tflite") | set(" ".join(HARMLESS_OPTIONS.values()).split())
    known |= {f"{part}Mask" for part in ("begin", "end", "ellipsis", "newAxis", "shrinkAxis")}
    known |= {"container", "sharedName", "initSubgraphIndex"}
    assert len(used) > 80
    assert {name for table in used for name in vars(table())} - known == TFLITE_REFUSED
