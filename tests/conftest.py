import gc
import os
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from traceback import walk_stack
from unittest.mock import patch

import pytest

from tests.helpers import whole_device
from tests.helpers.systems import skip_without_the_js_command
from tests.judges.libraries import skip_without
from webnn_py import extras, ml
from webnn_py.cli import main
from webnn_py.comparison.comparing import open_devices
from webnn_py.devices import DEVICES

pytest_plugins = ["pytester"]

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def draws_as_if_run_alone(request):
    """A module's RANDOM is put back after each test, or its data would depend on their order."""
    bits = getattr(getattr(getattr(request, "module", None), "RANDOM", None), "bit_generator", None)
    state = bits and bits.state
    yield
    if bits:
        bits.state = state


@pytest.fixture(scope="session", autouse=True)
def own_kernel_cache(tmp_path_factory):
    os.environ["WEBNN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def skip_what_needs_an_absent_extra():
    def import_or_skip(module):
        # `compare` goes on without a default device.
        if not any(
            frame.f_code is open_devices.__code__ and frame.f_locals["names"] is None
            for frame, _ in walk_stack(None)
        ):
            skip_without(module)
        return import_module(module)

    with patch.object(extras, "import_module", import_or_skip):
        yield


@pytest.fixture(scope="session", autouse=True)
def own_plugin_without_an_installation():
    """Under wine and qemu, the checkout is only on the path."""
    if not entry_points(group="pytest11", name="webnn_py"):
        os.environ["PYTEST_PLUGINS"] = "webnn_py.pytest_plugin"


@pytest.fixture(scope="session")
def shared():
    """The folder of public test files beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the public test files in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def browser():
    """A context in a real browser."""
    if not os.environ.get("WEBNN_BROWSER"):
        pytest.skip("needs WEBNN_BROWSER, the program of a Chromium that has WebNN")
    return ml.create_context(device_type="browser")


@pytest.fixture(scope="session")
def minilm():
    """Gives the path of one of MiniLM's files, downloading it if need be."""
    hub = pytest.importorskip("huggingface_hub")

    def fetch(name):
        try:
            return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
        except OSError as error:
            pytest.skip(f"needs Xenova/all-MiniLM-L6-v2 from Hugging Face: {error}")

    return fetch


@pytest.fixture(params=["generated", "numpy", "torch", "npu"])
def forced(request, monkeypatch):
    """The name of a device, with generated kernels at every size, or for "numpy" at none."""
    monkeypatch.setenv("WEBNN_GENERATE", "never" if request.param == "numpy" else "always")
    if request.param == "torch":
        skip_without("torch")
        monkeypatch.setattr("webnn_py.backends.torch.onednn.MIN_ELEMENTS", 1)
    return {"torch": "gpu", "npu": "npu"}.get(request.param, "cpu")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder. Gives its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        if arguments[:1] == ("js",):
            skip_without_the_js_command()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def whole(monkeypatch):
    """The device named `whole`, which takes only whole graphs."""
    monkeypatch.setitem(DEVICES, "whole", (whole_device.__name__, ("whole",)))
    whole_device.WHOLE.faults.clear()
    whole_device.WHOLE.compiled.clear()
    return whole_device.WHOLE


def pytest_collection_finish():
    """The collector would otherwise walk torch and thousands of tests again and again."""
    gc.freeze()
    gc.set_threshold(20_000)
