"""The program of an engine's process. It runs as a script, and imports nothing of the package.

A message is JSON and then some arrays' bytes, which go from their own memory into the pipe.
"""

import importlib.util
import inspect
import json
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

# Python may print as it starts. Messages begin after this line.
GREETING = b"\0engine\n"
# Printed before each request, so that a crash quotes only its own call.
NEW_CALL = b"\0call\0"
# The last is our own: `prepare` without the copies that an onnx.ModelProto costs.
_ENTRIES = ("prepare", "build", "prepare_serialized")

Message = tuple[dict[str, Any], list[Any]]


def send(pipe: IO[bytes], message: dict[str, Any], arrays: Sequence[Any] = ()) -> None:
    text = json.dumps([message, [x.nbytes for x in arrays]]).encode()
    _write(pipe, len(text).to_bytes(8) + text)
    for x in arrays:
        _write(pipe, np.ascontiguousarray(x).reshape(-1).view(np.uint8))


def receive(pipe: IO[bytes]) -> Message:
    message, lengths = json.loads(_read(pipe, int.from_bytes(_read(pipe, 8))).tobytes())
    return message, [_read(pipe, length) for length in lengths]


def _write(pipe: IO[bytes], data: Any) -> None:
    left = memoryview(data)
    while left:
        left = left[pipe.write(left) :]


def _read(pipe: Any, length: int) -> Any:
    data = np.empty(length, np.uint8)
    left = data.data
    while left:
        if not (count := pipe.readinto(left)):
            raise EOFError
        left = left[count:]
    return data


class BrokenContract(Exception):
    """The engine is not what the docs ask for. The text says what was expected."""


class BadOptions(BrokenContract):
    pass


class Servant:
    """Each public method answers the request of its name."""

    def __init__(self) -> None:
        self._graphs: dict[int, tuple[Callable[[Any], Any], Any, Any]] = {}

    def load(self, _: Any, source: str, path: list[str], options: dict[str, str]) -> Message:
        sys.path[:] = path
        module = _import_file(Path(source)) if os.path.isabs(source) else _import_name(source)
        found = [name for name in _ENTRIES if callable(getattr(module, name, None))]
        if len(found) != 1:
            raise BrokenContract(
                'it must have one of the functions prepare(model, device="CPU", **options) and '
                f"build(graph, constants, **options), and has {'both' if found else 'neither'}"
            )
        self._kind, self._entry, self._options = found[0], getattr(module, found[0]), options
        _check_call(self._kind, self._entry, 1 if self._kind == "prepare" else 2, options)
        if self._kind == "prepare":
            importlib.import_module("onnx")  # Not within the first graph's time.
        facts = {"kind": self._kind}
        for name in ("limits", "describe"):
            if callable(function := getattr(module, name, None)):
                _check_call(name, function, 0, options)
                facts[name] = _as_json(name, function(**options))
        return facts, []

    def build(
        self, parts: list[Any], key: int, inputs: Any, outputs: Any, graph: Any, constants: Any
    ) -> Message:
        if self._kind == "build":
            run = built = self._entry(graph, _arrays(constants, parts), **self._options)
            expected = "build must give a function from named inputs to named outputs"
        else:
            model, weights = parts.pop().tobytes(), dict(zip(constants, parts, strict=True))
            parts.clear()
            arguments = [_model(model, weights)] if self._kind == "prepare" else [model, weights]
            built = self._entry(*arguments, **self._options)
            run = getattr(built, "run", None)
            expected = "prepare must give an object with a method run(inputs)"
        if not callable(run):
            raise BrokenContract(f"{expected}, and gave {type(built).__name__}")
        self._graphs[key] = run, inputs, outputs
        return {"notes": built.notes if self._kind == "prepare_serialized" else None}, []

    def run(self, parts: list[Any], key: int) -> Message:
        run, inputs, outputs = self._graphs[key]
        arrays, names = _arrays(inputs, parts), list(outputs)
        if self._kind == "build":
            results = run(arrays)
            if not isinstance(results, Mapping) or set(results) != set(names):
                given = list(results) if isinstance(results, Mapping) else type(results).__name__
                raise BrokenContract(f"a run must give a dict with the keys {names}, not {given}")
            results = [results[name] for name in names]
        else:
            results = run(list(arrays.values()))
            is_list = isinstance(results, list | tuple)
            if not is_list or len(results) != len(names):
                given = f"a list of {len(results)}" if is_list else type(results).__name__
                raise BrokenContract(
                    f"a run must give a list with one array for each of {names}, not {given}"
                )
        return {}, [_output(n, y, *outputs[n]) for n, y in zip(names, results, strict=True)]

    def release(self, _: Any, key: int) -> Message:
        del self._graphs[key]
        return {}, []


def _import_file(path: Path) -> Any:
    """Its neighbours come first, as a script's do, unless it would hide the library it wraps."""
    if path.parent != Path(__file__).parent:  # Our own modules must hide nothing.
        hides = path.stem in sys.modules or importlib.util.find_spec(path.stem.partition(".")[0])
        sys.path.insert(len(sys.path) if hides else 0, str(path.parent))
    spec = importlib.util.spec_from_file_location("webnn_engine", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_name(name: str) -> Any:
    module = name.partition(":")[0]
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise BrokenContract(
            f"there is no module {module!r}; name an installed module, or a file that ends in .py"
        ) from None
    return pkgutil.resolve_name(name)


def _check_call(name: str, function: Any, count: int, options: dict[str, str]) -> None:
    try:
        signature = inspect.signature(function)
    except ValueError:  # A compiled function may have none.
        return
    try:
        signature.bind(*[None] * count, **options)
    except TypeError as error:
        given = ["the graph", "the constants"] if count == 2 else ["the model"] * count
        given += [f"the options {', '.join(options)}" if options else "no options"]
        raise BadOptions(f"{name}{signature} must take {', '.join(given)}: {error}") from None


def _as_json(name: str, value: Any) -> Any:
    try:
        return json.loads(json.dumps(value))
    except (TypeError, ValueError) as error:
        raise BrokenContract(f"{name}() must give only what JSON can hold: {error}") from None


def _dtype(name: str) -> Any:
    return np.dtype(name if hasattr(np, name) else getattr(__import__("ml_dtypes"), name))


def _arrays(descriptors: dict[str, Any], parts: list[Any]) -> dict[str, Any]:
    return {
        name: part.view(_dtype(data_type)).reshape(shape)
        for (name, (data_type, shape)), part in zip(descriptors.items(), parts, strict=True)
    }


def _model(content: bytes, weights: dict[str, Any]) -> Any:
    """With its weights inside, as onnx.load gives it. Each is freed once it has been copied."""
    import onnx

    model = onnx.ModelProto.FromString(content)
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.raw_data = weights.pop(tensor.name).tobytes()
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
    return model


def _output(name: str, result: Any, data_type: str, shape: list[int]) -> Any:
    given = type(result).__name__
    if hasattr(result, "__array__"):
        y = np.asarray(result)
        if y.dtype == _dtype(data_type) and list(y.shape) == shape:
            return y
        given = f"{y.dtype} {list(y.shape)}"
    raise BrokenContract(f"output {name!r} must be an array of {data_type} {shape}, not {given}")


def _answer(servant: Servant, request: dict[str, Any], parts: list[Any]) -> Message:
    try:
        answer: Message = getattr(servant, request.pop("action"))(parts, **request)
        return answer
    except BrokenContract as error:
        return {"broken": str(error), "by_options": isinstance(error, BadOptions)}, []
    except SystemExit as error:  # At once, since Python would wait for the engine's threads.
        if not isinstance(error.code, int | None):
            print(error.code)
        os._exit(error.code if isinstance(error.code, int) else int(error.code is not None))
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        files = [f for f in frames if f.filename != __file__ and os.path.isfile(f.filename)]
        return {
            "raised": f"{type(error).__name__}: {error}".removesuffix(": "),
            "place": f"{files[0].filename}, line {files[0].lineno}" if files else "",
            # Rust's panics, for one, are no Exception.
            "is_panic": not isinstance(error, Exception),
        }, []


def main() -> None:
    with open(os.dup(0), "rb", 0) as requests, open(os.dup(1), "wb", 0) as answers:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        printed = os.dup(2)
        if sys.platform != "win32":  # The engine's own workers would keep a crash from showing.
            os.register_at_fork(after_in_child=answers.close)
        _write(answers, b"\n" + GREETING)
        servant = Servant()
        while True:
            try:
                request = receive(requests)
            except EOFError:
                return
            os.write(printed, NEW_CALL)
            send(answers, *_answer(servant, *request))
            del request


if __name__ == "__main__":
    main()
