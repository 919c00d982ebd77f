"""Products of 8-bit integers, by dot product instructions."""

import platform

import numpy as np
import onnx
import pytest

from tests.backends.integers import IMITATED, PAIRINGS, centred, has_integer_product
from tests.backends.test_kernels import in_child
from tests.helpers.graphs import build, run
from webnn_py import load, ml
from webnn_py.backends.llvm import compiling, program, settings
from webnn_py.runtime.rewrites.integers import MAX_DEPTH

WIDTHS = [each.name for each in settings.host().vectors if each.dot] if settings.host() else []
pytestmark = pytest.mark.skipif(not WIDTHS, reason="needs llvmlite, and AVX2 or Arm's sdot")
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 256, (24, 64)).astype(np.uint8)
WEIGHTS = RANDOM.integers(-128, 128, (64, 32)).astype(np.int8)


@pytest.fixture(autouse=True)
def always(monkeypatch):
    monkeypatch.setenv("WEBNN_GENERATE", "always")


def layer(b, x, scale=1, zero=((3,),)):
    zero = b.constant(np.uint8(zero))
    x = b.dequantize_linear(x, b.constant(np.full(zero.shape, scale, np.float32)), zero)
    return b.matmul(x, centred(b, b.constant(WEIGHTS), b.constant(np.int8([[0]]))))


@pytest.mark.parametrize("width", WIDTHS)
def test_this_processor_s_instructions(width, monkeypatch):
    monkeypatch.setenv("WEBNN_VECTORS", width)
    monkeypatch.setenv("WEBNN_THREADS", "3")
    assert in_child("tests.backends.integers", "12").split() == ["exact"]


@pytest.mark.parametrize("name", IMITATED)
def test_all_but_the_instruction_of_other_processors(name):
    assert in_child("tests.backends.integers", "8", name).split() == ["exact"]


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs x86")
@pytest.mark.parametrize(
    ("processor", "name", "instruction"),
    [
        ("skylake-avx512", "avx512", "vpmaddwd %zmm"),
        ("cascadelake", "avx512-vnni", "vpdpbusd %zmm"),
        ("znver4", "avx512-vnni", "vpdpbusd %zmm"),
        ("cascadelake", "avx-vnni", "vpdpbusd %ymm"),
        ("alderlake", "avx-vnni", "{vex} vpdpbusd %ymm"),
    ],
)
def test_llvm_selects_the_instruction(processor, name, instruction, monkeypatch):
    llvm, texts, nothing = settings.llvm(), [], compiling.Function("define void @run() {ret void}")
    machine = llvm.Target.from_default_triple().create_target_machine(processor)

    def assembled(kind, kernel, vectors):
        module = llvm.parse_assembly(program.source_of(kernel, vectors))
        module.verify()
        texts.extend(machine.emit_assembly(module).split())
        return nothing

    monkeypatch.setattr(settings, "chosen_vectors", lambda: IMITATED[name])
    monkeypatch.setattr(program, "_function", assembled)
    build("cpu", layer, x=X)
    assert instruction in " ".join(texts)


@pytest.mark.parametrize("depth", [MAX_DEPTH, MAX_DEPTH + 1])
@pytest.mark.parametrize("types", PAIRINGS)
def test_the_largest_sums(types, depth):
    """Every term is 255 times 255, or its negative. Beyond int32, floats take over."""
    left, right = map(np.iinfo, types)
    x = np.full((2, depth), [[left.min], [left.max]], types[0])
    weights = np.full((depth, 2), [right.min, right.max], types[1])

    def make(b, x):
        zeros = b.constant(x_zero), b.constant(weights[:1, ::-1].copy())
        return b.matmul(centred(b, x, zeros[0]), centred(b, b.constant(weights), zeros[1]))

    x_zero = x[::-1, :1].copy()
    context, graph = build("cpu", make, x=x)
    y, expected = (
        context.compute(graph, {"x": x})["y"],
        np.int64([[1, -1], [-1, 1]]) * 255**2 * depth,
    )
    assert has_integer_product(graph) == (depth == MAX_DEPTH)
    np.testing.assert_allclose(y, np.float32(expected), rtol=0 if depth == MAX_DEPTH else 1e-2)


@pytest.mark.parametrize("options", [{"scale": 0.5}, {"zero": [[1, 2]]}, {"zero": [[1], [2]]}])
def test_a_scale_or_blocks_leave_the_product_to_floats(options):
    def make(b, x):
        return layer(b, x, **options)

    context, graph = build("cpu", make, x=X)
    assert not has_integer_product(graph)
    assert (context.compute(graph, {"x": X})["y"] == run("reference", make, x=X)).all()


def test_an_npu_in_float16_keeps_its_own_arithmetic():
    assert not has_integer_product(build("npu:float16", layer, x=X)[1])


def test_a_small_product_in_a_large_graph_is_left_to_numpy(monkeypatch):
    def make(b, x, large):
        sums = b.cast(b.cast(layer(b, x), "int64"), "float32")
        return b.matmul(b.reshape(sums, [1, 768]), b.matmul(large, large))

    monkeypatch.setenv("WEBNN_GENERATE", "auto")
    large = np.eye(768, dtype=np.float32)
    expected = (X - 3.0) @ WEIGHTS
    context, graph = build("cpu", make, x=X, large=large)
    assert not has_integer_product(graph)
    assert (context.compute(graph, {"x": X, "large": large})["y"] == expected.ravel()).all()


@pytest.mark.parametrize(
    "nodes",
    [
        """q, unit, z = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, w, z, zero)
        real = Cast<to = 1>(sums)  y = Mul(real, unit)""",
        "y = com.microsoft.DynamicQuantizeMatMul(x, w, scale, zero)",
    ],
    ids=["MatMulInteger", "DynamicQuantizeMatMul"],
)
def test_onnx_s_products_whose_sums_come_in_parts(nodes, tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'
        "g (float[1, 9, 700] x) => (float[1, 9, 20] y) <float scale = {0.5}, uint8 zero = {7}>"
        f"{{ {nodes} }}"
    )
    weights = RANDOM.integers(0, 256, (700, 20)).astype(np.uint8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path := tmp_path / "model.onnx")
    inputs = {"x": RANDOM.standard_normal((1, 9, 700), np.float32)}
    cpu, reference = (ml.create_context(device_type=name) for name in ("cpu", "reference"))
    assert has_integer_product(graph := load(path, cpu))
    expected = reference.compute(load(path, reference), inputs)["y"]
    assert (cpu.compute(graph, inputs)["y"] == expected).all()
