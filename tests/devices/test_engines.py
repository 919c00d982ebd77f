"""A user's engine, in a child process."""

import gc
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import numpy_engine
from tests.helpers.graphs import apply, build, run
from tests.helpers.tables import case, tensor, write_table
from webnn_py import MLGraphBuilder, NotSupportedError, OperationError, WebNNError, ml
from webnn_py.devices import open_device
from webnn_py.devices.options import split_options
from webnn_py.errors import RefusalError
from webnn_py.generation.fuzzing.search import Search

ENGINE = f"engine:{numpy_engine.__file__}"
X = np.float32([-1, 2])
CRASH = "crashed with status 0xc0000005" if os.name == "nt" else "crashed with SIGSEGV"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def probe(device, name):
    """A function that asks the engine for its "pid", or for how many graphs are "alive"."""
    context = ml.create_context(device_type=device)
    builder = MLGraphBuilder(context)
    graph = builder.build({name: builder.abs(builder.input("x", [1], "int32"))})
    return lambda: int(context.compute(graph, {"x": np.int32([0])})[name][0])


def written(tmp_path, source, name="mine.py"):
    (tmp_path / name).write_text(source, encoding="utf-8")
    return f"engine:{tmp_path / name}"


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize(
    "text, name, options",
    [
        (r"engine:C:\a,b\e.py,x=1", r"engine:C:\a,b\e.py", {"x": "1"}),
        ("p:OpenVINO,type=HETERO:GPU,CPU,n=", "p:OpenVINO", {"type": "HETERO:GPU,CPU", "n": ""}),
        ("npu:a,b=1.json", "npu:a,b=1.json", {}),
    ],
)
def test_options_are_split_from_a_name(text, name, options):
    assert split_options(text) == (name, options)


def test_an_engine_gets_its_options_and_gives_its_limits_and_description():
    context = ml.create_context(device_type=f"{ENGINE},at=never,timeout=9")
    assert context.device.endswith("with {'at': 'never'}") and not context.accelerated
    limits = context.op_support_limits()
    assert limits["add"]["a"]["dataTypes"] == ["float32", "int32"]
    assert limits["mul"]["a"]["dataTypes"] == []


def test_tensors_larger_than_a_pipe_cross_whole_from_any_thread():
    x = np.arange(1 << 20, dtype=np.float32).reshape(1024, 1024)
    context, graph = build(ENGINE, lambda b, x_, unread: b.add(x_, b.constant(x.T)), x=x, u=X)

    def is_right(n):
        inputs = {name: {"x": x + n, "u": X}[name] for name in graph.inputs}
        return np.array_equal(context.compute(graph, inputs)["y"], x + n + x.T)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(8)))


@pytest.mark.parametrize(
    "options, kind, words",
    [
        ("fault=raise,at=build", RefusalError, "refuses it with ValueError: no neg today"),
        ("fault=raise", OperationError, "failed with ValueError: no neg today"),
        ("fault=panic,at=build", OperationError, "crashed with Panic: index out of bounds"),
        ("fault=segfault", OperationError, f"{CRASH}; it last printed: about to fall$"),
        ("fault=exit,at=build", OperationError, "exited with status 3$"),
        ("fault=hang,timeout=1", OperationError, "hung: it gave no answer in 1 s"),
    ],
)
def test_a_fault_costs_one_call_and_earlier_graphs_still_run(options, kind, words):
    context, graph = build(f"{ENGINE},{options}", lambda b, x: b.add(x, b.constant(X)), x=X)
    with pytest.raises(kind, match=words):
        apply(f"{ENGINE},{options}", "neg", X)
    assert context.compute(graph, {"x": X})["y"].tolist() == [-2, 4]


@pytest.mark.parametrize("fault", ["segfault", "hang,timeout=1", "exit", "print"])
def test_a_fault_costs_only_its_operator_s_cases(fault, cli, tmp_path):
    x, results = tensor([-1, 2]), {"abs": tensor([1, 2]), "neg": tensor([1, -2])}
    cases = (case(x, results[op], op, name=f"{op} {n}") for n, op in enumerate(["neg", "abs"]))
    status, out, _ = cli(
        "test", write_table(tmp_path / "t.json", *cases), "--device", f"{ENGINE},fault={fault}"
    )
    expected = (0, "2 passed") if fault == "print" else (1, "1 passed, 1 in error")
    assert status == expected[0] and expected[1] in out


@pytest.mark.parametrize("fault", ["segfault", "hang,timeout=1", "exit", "print"])
def test_the_fuzzer_blames_only_the_faulty_operator(fault):
    device = open_device(f"{ENGINE},fault={fault}")
    on_neg, on_abs = (Search(device, 1, [op], should_stop=lambda: True) for op in ("neg", "abs"))
    first = next((found for _ in range(10) for found in on_neg.advance()), None)
    assert (first and first.cause.failure.kind) == (None if fault == "print" else "crashed")
    assert not any(on_abs.advance() for _ in range(10)) and on_abs.cases >= 5


def test_what_an_engine_prints_stays_out_of_our_output(capfd):
    assert apply(f"{ENGINE},fault=print,at=build", "neg", X).tolist() == [1, -2]
    assert capfd.readouterr() == ("", "")


def test_a_released_graph_is_freed():
    alive = probe(f"{ENGINE},at=counting", "alive")
    _, graph = build(f"{ENGINE},at=counting", lambda b, x: b.abs(x), x=X)
    assert alive() == 2
    graph.destroy()
    gc.collect()
    assert soon(lambda: alive() == 1)


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_gets_its_own_process():
    pid = probe(ENGINE, "pid")
    first = pid()
    if not (fork := os.fork()):
        try:
            os._exit(int(pid() == first))
        finally:
            os._exit(2)
    assert os.waitpid(fork, 0)[1] == 0 and pid() == first


@on_linux
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_stuck_engine_ends_with_its_parent(ending, tmp_path):
    table = write_table(tmp_path / "t.json", case(tensor([1]), tensor([-1]), "neg"))
    source = (
        "import ctypes, os, pathlib\n"
        "def build(graph, constants):\n"
        f"    pathlib.Path({str(tmp_path)!r}, f'{{os.getpid()}}.pid').touch()\n"
        "    ctypes.PyDLL(None).sleep(100)\n"
    )
    command = ["-m", "webnn_py", "test", table, "--device", written(tmp_path, source)]
    with subprocess.Popen([sys.executable, *command]) as parent:
        assert soon(lambda: any(tmp_path.glob("*.pid")))
        parent.send_signal(getattr(signal, ending))

    def has_ended():
        try:
            return ") Z " in Path("/proc", next(tmp_path.glob("*.pid")).stem, "stat").read_text()
        except OSError:
            return True

    assert soon(has_ended)


BUILD = "def build(graph, constants): pass\n"


@pytest.mark.parametrize(
    "source, options, words",
    [
        ("\nimport no_such_library", "", r"No module named 'no_such_library' \(.*py, line 2\)"),
        ("x = 1", "", r"prepare\(model.* and build\(graph, constants.*has neither"),
        (BUILD, ",speed=9", "unexpected keyword argument 'speed'"),
        (BUILD, ",timeout=soon", "timeout= must be a positive number of seconds"),
        (BUILD + "def limits(): return ['relu']", "", r"a dict in the form of opSupportLimits"),
        (BUILD + "def limits(): return {'add': {'a': {'dataTypes': ['f32']}}}", "", "'f32' is not"),
    ],
)
def test_a_module_that_is_no_engine_is_told_what_was_expected(source, options, words, tmp_path):
    with pytest.raises(WebNNError, match=words):
        ml.create_context(device_type=written(tmp_path, source) + options)


@pytest.mark.parametrize(
    "name, words",
    [
        ("engine:absent.py", "there is no file .*absent.py"),
        ("engine:absent.module", "there is no module 'absent.module'"),
        ("engine", "must be engine:FILE.py or engine:MODULE"),
        ("cpu,threads=2", "cpu takes no options"),
    ],
)
def test_a_wrong_name_is_explained(name, words):
    with pytest.raises(WebNNError, match=words):
        ml.create_context(device_type=name)


def test_wrong_outputs_are_told_what_was_expected(tmp_path):
    source = (
        "import numpy as np\n"
        "WRONG = [None, {'z': 0}, {'y': np.zeros(3, 'f')}, {'y': np.zeros(2)}, {'y': [0, 0]}]\n"
        "def build(graph, constants): return lambda inputs: WRONG.pop(0)\n"
    )
    context, graph = build(written(tmp_path, source), lambda b, x: b.abs(x), x=X)
    assert "the hardware is unknown" in context.device and not graph.devices
    names, array = "the keys ['y'], not ", "output 'y' must be an array of float32 [2], not "
    wrong = [array + given for given in ("float32 [3]", "float64 [2]", "list")]
    for words in [names + "NoneType", names + "['z']", *wrong]:
        with pytest.raises(OperationError) as error:
            context.compute(graph, {"x": X})
        assert words in str(error.value)


def test_prepare_gets_a_plain_model_with_its_weights(tmp_path):
    pytest.importorskip("onnx")
    source = (
        "import onnx, types\n"  # The file's own name does not hide the library.
        "def prepare(model, device='CPU'):\n"
        "    onnx.checker.check_model(model, full_check=True)\n"
        "    (node,), (weights,) = model.graph.node, model.graph.initializer\n"
        "    count = {'Add': 1, 'Sub': 2}[node.op_type]\n"
        "    w = onnx.numpy_helper.to_array(weights)\n"
        "    return types.SimpleNamespace(run=lambda inputs: [inputs[0] + w] * count)\n"
    )
    device, x = written(tmp_path, source, "onnx.py"), np.arange(1000, dtype=np.float32)
    assert np.array_equal(run(device, lambda b, y: b.add(y, b.constant(x)), x=x), 2 * x)
    with pytest.raises(OperationError, match=r"one array for each of \['y'\], not a list of 2"):
        run(device, lambda b, y: b.sub(y, b.constant(x)), x=x)
    with pytest.raises(NotSupportedError, match="KeyError: 'Mul'"):
        run(device, lambda b, y: b.mul(y, b.constant(x)), x=x)


def test_an_installed_engine_is_a_device_by_its_name(tmp_path, monkeypatch, cli):
    (record := tmp_path / "abacus-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: abacus\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        f"[webnn_py.engines]\nabacus = {numpy_engine.__name__}\ncpu = os\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert apply("abacus,at=never", "neg", X).tolist() == [1, -2]
    assert apply("cpu", "neg", X).tolist() == [1, -2]
    assert ", abacus, " in cli("devices", "--device", "abakus")[2]
