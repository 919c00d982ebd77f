"""Generated kernels: their results at each width, their threads, and their cache."""

import ctypes
import mmap
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.backends.test_kernels import in_child
from tests.helpers.graphs import build, run
from tests.helpers.systems import needs_fork
from webnn_py import NotSupportedError
from webnn_py.api.graph import executable_of
from webnn_py.backends.llvm import compiling, settings
from webnn_py.runtime.fused import Region

pytestmark = pytest.mark.skipif(not settings.host(), reason="needs llvmlite, and AVX2 or Arm")
WIDTHS = [vectors.name for vectors in settings.host().vectors] if settings.host() else []
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(-2, 3, (200, 300)).astype(np.float32)
WEIGHTS = RANDOM.integers(-2, 3, (300, 300)).astype(np.float32)
EXPECTED = np.maximum(X @ WEIGHTS, 0) @ WEIGHTS


def two_layers(b, x):
    weights = b.constant(WEIGHTS)
    return b.matmul(b.relu(b.matmul(x, weights, label="first")), weights, label="second")


def regions(graph):
    return [isinstance(step.node.op, Region) for step in executable_of(graph).steps]


@pytest.mark.parametrize("width", WIDTHS)
def test_random_graphs_stay_within_their_buffers(width, monkeypatch):
    monkeypatch.setenv("WEBNN_VECTORS", width)
    monkeypatch.setenv("WEBNN_THREADS", "3")
    assert in_child("tests.backends.guarded", "250").split() == [
        "Border",
        "Map",
        "Product",
        "Rows",
        "Windows",
    ]


@pytest.mark.parametrize("width", WIDTHS)
def test_our_own_tables(width, monkeypatch, cli):
    monkeypatch.setenv("WEBNN_VECTORS", width)
    monkeypatch.setenv("WEBNN_GENERATE", "always")
    assert cli("test", os.path.join(os.path.dirname(__file__), "../../wpt_cases"))[0] == 0


def test_the_widest_tiles_on_any_processor(monkeypatch, cli):
    """LLVM splits a vector that the processor lacks, so this checks all but the instructions."""
    monkeypatch.setattr(settings, "chosen_vectors", lambda: settings.Vectors("avx512", 16, 12))
    assert (run("cpu", two_layers, x=X) == EXPECTED).all()
    monkeypatch.setenv("WEBNN_GENERATE", "always")
    assert cli("test", os.path.join(os.path.dirname(__file__), "../../wpt_cases"))[0] == 0


def test_only_a_large_graph_is_generated():
    context, graph = build("cpu", two_layers, x=X)
    assert regions(graph) == [True] and (context.compute(graph, {"x": X})["y"] == EXPECTED).all()
    assert not any(regions(build("cpu", two_layers, x=X[:2])[1]))
    assert not any(regions(build("reference", two_layers, x=X)[1]))


def test_without_the_extra_numpy_takes_over(monkeypatch):
    monkeypatch.setattr(settings, "host", lambda: None)
    context, graph = build("cpu", two_layers, x=X)
    assert not any(regions(graph)) and (context.compute(graph, {"x": X})["y"] == EXPECTED).all()


@pytest.mark.parametrize("name", ["WEBNN_VECTORS", "WEBNN_THREADS", "WEBNN_GENERATE"])
def test_a_wrong_setting_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "many")
    with pytest.raises(NotSupportedError, match=name):
        build("cpu", two_layers, x=X)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("blocks", [(1, 1), (1, 37), (4, 37), (96, 1)])
@pytest.mark.parametrize("data_type", ["int4", "uint4", "int8", "uint8"])
@pytest.mark.parametrize("floats", ["float32", "float16"])
def test_quantized_weights_are_read_as_they_are_stored(
    rows, blocks, data_type, floats, monkeypatch
):
    monkeypatch.setenv("WEBNN_GENERATE", "always")
    dtype = getattr(ml_dtypes, data_type, data_type)
    info = ml_dtypes.iinfo(dtype)
    steps, zero = (RANDOM.integers(info.min, info.max + 1, shape) for shape in ((96, 37), blocks))
    scale, x = 2.0 ** RANDOM.integers(-3, 0, blocks), X[:rows, :96].astype(floats)

    def make(b, x):
        parts = steps.astype(dtype), scale.astype(floats), zero.astype(dtype)
        return b.matmul(x, b.dequantize_linear(*map(b.constant, parts)))

    context, graph = build("cpu", make, x=x)
    spread = np.ones((96 // blocks[0], 37 // blocks[1]))
    expected = x @ ((steps - np.kron(zero, spread)) * np.kron(scale, spread))
    assert (context.compute(graph, {"x": x})["y"] == expected.astype(floats)).all()
    assert (
        max(a.size for a in executable_of(graph)._initial if a is not None and a.itemsize == 1)
        > 1700
    )


@pytest.mark.parametrize("threads", ["1", "2", "9"])
def test_many_callers_at_once_with_any_number_of_threads(threads, monkeypatch):
    monkeypatch.setenv("WEBNN_THREADS", threads)
    context, graph = build("cpu", two_layers, x=X)
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda k: context.compute(graph, {"x": X * k})["y"], range(60))
        assert all((y == EXPECTED * k).all() for k, y in enumerate(results))


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs threads' own clocks")
def test_idle_helpers_sleep(monkeypatch):
    monkeypatch.setenv("WEBNN_THREADS", "3")
    run("cpu", two_layers, x=X)
    helpers = [thread for thread in threading.enumerate() if thread.name == "webnn helper"]
    time.sleep(0.2)
    clocks = [time.pthread_getcpuclockid(thread.ident) for thread in helpers]
    before = sum(map(time.clock_gettime, clocks))
    time.sleep(0.2)
    assert len(helpers) >= 2 and sum(map(time.clock_gettime, clocks)) == before


def test_the_threads_follow_the_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 3, 5}, raising=False)
    assert settings.thread_count() == 3


def in_script(name, **environment):
    script = f"from tests.backends import test_llvm as t; t.{name}()"
    command, environment = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def after_a_fork():
    context, graph = build("cpu", two_layers, x=X)
    context.compute(graph, {"x": X})
    if not (child := os.fork()):
        is_right = (context.compute(graph, {"x": X})["y"] == EXPECTED).all()
        os._exit(
            0 if is_right and (run("cpu", two_layers, x=X[:190]) == EXPECTED[:190]).all() else 1
        )
    assert os.waitpid(child, 0)[1] == 0


def interrupted():
    def endless(b, x):
        weights = b.constant(np.eye(2048, dtype=np.float32))
        for _ in range(3000):
            x = b.matmul(x, weights)
        return x

    x = np.ones((2048, 2048), np.float32)
    context, graph = build("cpu", endless, x=x)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        context.compute(graph, {"x": x})
    assert (run("cpu", two_layers, x=X) == EXPECTED).all()


def compiled_without_a_leak():
    def resident_after(count):
        for _ in range(count):
            compiling.Function("define void @run() { ret void }", is_kept=False)
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before = resident_after(20)
    assert (resident_after(200) - before) / 200 < 30_000


def linked_into_scattered_pages():
    """One free page is near the process's other memory, and the next is 5 GiB away."""
    source = """define void @run(ptr %p) nounwind {
      %x = load <4 x float>, ptr %p, align 4
      %y = fmul <4 x float> %x, <float 2.0, float 3.0, float 5.0, float 7.0>
      store <4 x float> %y, ptr %p, align 4
      ret void }"""
    kept = [compiling.Function(source, is_kept=False)]
    pages = [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(20_000)]
    kept += [mmap.mmap(-1, 5 << 30), *(mmap.mmap(-1, mmap.PAGESIZE) for _ in range(2000))]
    for page in pages[15_000:15_040:2]:
        page.close()
        kept.append(function := compiling.Function(source, is_kept=False))
        x = np.ones(4, np.float32)
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function.address)(x.ctypes.data)
        assert x.tolist() == [2, 3, 5, 7]


@pytest.mark.skipif(sys.platform != "linux", reason="counts on how Linux places memory")
def test_code_reaches_its_constants_wherever_they_land():
    child = in_script("linked_into_scattered_pages")
    assert child.returncode == 0, child.stderr[-2000:]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_compiling_keeps_little_memory():
    child = in_script("compiled_without_a_leak")
    assert child.returncode == 0, child.stderr[-2000:]


@pytest.mark.parametrize("name", [pytest.param("after_a_fork", marks=needs_fork), "interrupted"])
def test_in_a_process_of_its_own(name):
    child = in_script(name, WEBNN_THREADS="2")
    assert child.returncode == 0, child.stderr[-2000:]


def test_the_cache_is_private_and_its_faults_cost_only_time(tmp_path, monkeypatch):
    compiled, compile_ = [], compiling._compiled
    monkeypatch.setattr(
        compiling, "_compiled", lambda text: compiled.append(text) or compile_(text)
    )
    monkeypatch.setenv("WEBNN_CACHE", str(tmp_path))

    def is_compiled():
        compiled.clear()
        assert compiling.Function("define void @run() { ret void }").address
        return bool(compiled)

    assert is_compiled() and not is_compiled()
    (file,) = (folder := tmp_path / "kernels").iterdir()
    for damage in (lambda content: content[:-1] + b"?", lambda content: b""):
        file.write_bytes(damage(file.read_bytes()))
        assert is_compiled() and not is_compiled()
    if os.name == "posix":  # Windows has no such modes.
        assert folder.stat().st_mode & 0o77 == 0
        folder.chmod(0o777)
        assert is_compiled() and is_compiled()
    monkeypatch.setenv("WEBNN_CACHE", str(file))
    assert is_compiled()


def test_the_profile_names_the_nodes_within_a_region(cli):
    build("cpu", two_layers, x=X)[1].save("g.safetensors")
    status, out, _ = cli("run", "g.safetensors", "--profile")
    assert status == 0 and "second" in out and "matmul" in out
