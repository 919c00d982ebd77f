"""The options and files that the commands on models share."""

import math
import os
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
import typer

from webnn_py.builder.calls import Call
from webnn_py.cli.output import progress, stdout
from webnn_py.decompositions.narrowing import as_fed
from webnn_py.errors import DataError, ValidationError
from webnn_py.evaluation.criterion import DEFAULT_METRIC, Criterion
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.metrics import DEFAULT_MAX_ERROR, METRICS
from webnn_py.evaluation.sizing import Sizing, sizing_of
from webnn_py.files import atomic_write, command_line
from webnn_py.formats import open_model_file
from webnn_py.formats.arrays import read_arrays
from webnn_py.formats.files import ModelFile
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import DATA_TYPES, NDArray
from webnn_py.graph.nodes import Graph
from webnn_py.reports.terminal import print_line

Readers: TypeAlias = Mapping[str, Callable[[], dict[str, NDArray]]]

MAX_COMBINATIONS = 64

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", readable=False, help="A model or a saved graph.")
]
Dimensions = Annotated[
    list[str] | None,
    typer.Option("--dim", metavar="NAME=N", help="Fix a free dimension. May be repeated."),
]
SizeLists = Annotated[
    list[str] | None,
    typer.Option(
        "--dim",
        metavar="NAME=N",
        help="Fix a free dimension. May be repeated. For JavaScript, NAME=A,B,C gives one module "
        f"for several sizes, in up to {MAX_COMBINATIONS} combinations.",
    ),
]
LimitsFile = Annotated[
    Path | None,
    typer.Option("--limits", readable=False, help="A browser's opSupportLimits(), or a profile."),
]
Extended = Annotated[
    bool,
    typer.Option("--extended", help="Allow what WebNN lacks, and round as a TFLite model does."),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="NAME=F.npy",
        help="An input, or F.npz for several. May be repeated. Others get seeded random values.",
    ),
]
Examples = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="NAME=F.npy",
        help="Inputs as for run, for their shapes and for the values that must be baked in.",
    ),
]
InputsOrFolders = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="FOLDER",
        help="A folder in which each .npz is one set; or NAME=F.npy or F.npz, as for run.",
    ),
]
MetricName = Annotated[
    str | None,
    typer.Option(
        "--metric",
        metavar="M",
        show_default=DEFAULT_METRIC,
        help=f"How the error is measured: {', '.join(METRICS)}, or FILE.py:FUNCTION.",
    ),
]
MaxError = Annotated[
    float | None,
    typer.Option(
        "--max-error",
        min=0,
        show_default=f"{DEFAULT_MAX_ERROR}, excusing near ties",
        help="The bound on the error, in that metric.",
    ),
]
OnlyOutputs = Annotated[
    list[str] | None,
    typer.Option(
        "--only", metavar="PATTERN", help="Judge only the outputs that match. May be repeated."
    ),
]
MaskInput = Annotated[
    str | None,
    typer.Option("--mask", metavar="INPUT", help="Leave out the places where this input is 0."),
]


def criterion_flags(criterion: Criterion) -> list[str]:
    flags = [("--metric", criterion.name)] * (criterion.name != DEFAULT_METRIC)
    flags += [("--max-error", f"{criterion.max_error}")] * (criterion.max_error is not None)
    flags += [("--only", pattern) for pattern in criterion.only]
    flags += [("--mask", criterion.mask)] if criterion.mask is not None else []
    return list(chain(*flags))


def parse_size_lists(flags: list[str] | None, output: Path | None) -> dict[str, list[int]]:
    """A dimension may have several sizes only if the output is JavaScript."""
    is_module = output is not None and output.suffix.lower() in (".mjs", ".js")
    lists: dict[str, list[int]] = {}
    for flag in flags or ():
        name, _, text = flag.rpartition("=")
        parts = text.split(",")
        if not name or not all(part.isdecimal() and len(part) <= 10 for part in parts):
            rule = "NAME=N with a whole number N" + ", or NAME=A,B,C" * is_module
            raise ValidationError(f"--dim takes {rule}, not {flag!r}")
        sizes = sorted(set(map(int, parts)))
        if lists.setdefault(name, sizes) != sizes:
            first = ",".join(map(str, lists[name]))
            raise ValidationError(f"--dim gives {name!r} two sizes: {first} and {text}")
        if len(sizes) > 1 and not is_module:
            raise ValidationError(
                f"--dim takes one size here, not {flag!r}; only a JavaScript module, written by "
                "export or adapt with -o F.mjs, holds several"
            )
    if (count := math.prod(map(len, lists.values()))) > MAX_COMBINATIONS:
        raise ValidationError(
            f"--dim gives {count:,} combinations of sizes, and a module holds {MAX_COMBINATIONS}"
        )
    return lists


def parse_dimensions(flags: list[str] | None) -> dict[str, int]:
    return {name: size for name, (size,) in parse_size_lists(flags, None).items()}


def open_with_examples(
    path: Path, inputs: list[str] | None, has_sizes: bool
) -> tuple[ModelFile, dict[str, NDArray]]:
    """A model's file, and the first set of its inputs."""
    folders, singles = _folders_and_files(inputs)
    first = [str(_sets_in(folder)[0]) for folder in folders[:1]]
    with progress(None, f"loading {path.name}"), Call("load"):
        model = open_model_file(path)
        examples = named_arrays([*singles, *first], list(model.inputs))
        if "" in examples and model.free_dimensions and not has_sizes:
            raise ValidationError(f"write --input NAME=F.npy, with one of {list(model.inputs)}")
    return model, examples


def open_model(
    path: Path, dimensions: list[str] | None, target: Target, inputs: list[str] | None = None
) -> Graph:
    """Read a model for the first set of its inputs, and compile nothing."""
    sizes = parse_dimensions(dimensions)
    model, examples = open_with_examples(path, inputs, bool(sizes))
    with progress(None, f"loading {path.name}"), Call("load"):
        graph = model.graph(target, sizes, examples=examples)
    note_baked(path, graph)
    return graph


def open_sizing(
    path: Path, dimensions: list[str] | None, target: Target, shares_dimensions: bool = False
) -> tuple[ModelFile, Sizing]:
    """If the model shares --dim with another, it need not have free dimensions."""
    with progress(None, f"loading {path.name}"), Call("load"):
        sizes, model = parse_dimensions(dimensions), open_model_file(path)
    sizes = {} if shares_dimensions and not model.free_dimensions else sizes
    return model, sizing_of(model, target, sizes)


def note_baked(path: Path, graph: Graph) -> None:
    if baked := [name for name, x in graph.absent.items() if x is not None]:
        words = f"{path.name}: baked in the value given for {', '.join(baked)}"
        print_line(stdout, "note:", "cyan", f"{words}, which WebNN needs at build time")


def adapt_command(
    model: Path, flags: Sequence[str], dimensions: list[str] | None, inputs: list[str] | None = None
) -> str:
    """The command to paste into a shell."""
    more = [("--dim", flag) for flag in dimensions or ()] + [("--input", f) for f in inputs or ()]
    suffix = ".onnx" if model.suffix.lower() == ".onnx" else ".safetensors"
    name, output = (
        f"./{path}" if str(path).startswith("-") else str(path)
        for path in (model, f"{model.stem}-adapted{suffix}")
    )
    return command_line(["webnn-py", "adapt", name, *flags, *chain(*more), "-o", output])


def named_arrays(flags: list[str] | None, names: Sequence[str]) -> dict[str, NDArray]:
    """An .npy file without a name is for the only one of `names`, or else for ""."""
    return _joined((flag, _arrays_of(flag, names)) for flag in flags or ())


def _arrays_of(flag: str, names: Sequence[str]) -> dict[str, NDArray]:
    name, _, file = (
        ("", "", flag) if os.path.isfile(flag) or "=" not in flag else flag.partition("=")
    )
    content = read_arrays(Path(file).expanduser())
    if not isinstance(content, dict):
        return {name or (names[0] if len(names) == 1 else ""): content}
    if name and name not in content and len(content) != 1:
        raise DataError(f"{file}: has no array {name!r}, only {list(content)}")
    return {name: content.get(name, next(iter(content.values())))} if name else content


def _joined(parts: Iterable[tuple[str, Mapping[str, NDArray]]]) -> dict[str, NDArray]:
    arrays, sources = dict[str, NDArray](), dict[str, str]()
    for source, part in parts:
        if name := next((name for name in part if name and name in arrays), None):
            raise DataError(
                f"the input {name!r} is given twice: by {sources[name]} and by {source}"
            )
        arrays |= part
        sources |= dict.fromkeys(part, source)
    return arrays


def read_inputs(flags: list[str] | None, graph: Graph) -> dict[str, NDArray]:
    names = [name for name in graph.inputs if name not in graph.state]
    if "" in (arrays := named_arrays(flags, names)):
        raise ValidationError(f"write --input NAME=F.npy, with one of {names}")
    return {
        name: as_fed(name, array, graph.inputs[name].descriptor.data_type)
        if name in graph.inputs
        else array
        for name, array in arrays.items()
    }


def input_readers(flags: list[str] | None, model: ModelFile) -> tuple[Readers, bool]:
    """Each .npz file in a folder is one set. Inputs given beside a folder serve all its sets. Also
    gives whether inputs may be absent, which is so only without a folder."""
    folders, singles = _folders_and_files(flags)
    name = ", ".join(singles) or "random values"
    names = [n for n in model.inputs if n not in model.state]
    if "" in (common := named_arrays(singles, names)):
        raise ValidationError(f"{name}: write --input NAME=F.npy, with one of {names}")

    def read(file: Path) -> dict[str, NDArray]:
        return _joined([(name, common), (str(file), named_arrays([str(file)], names))])

    files = (file for folder in folders for file in _sets_in(folder))
    readers: Readers = {str(file): partial(read, file) for file in files}
    return readers or {name: common.copy}, not folders


def read_input_sets(
    flags: list[str] | None,
    model: ModelFile,
    sizing: Sizing,
    casts_floats: bool = False,
    notes_baked: bool = True,
) -> InputSets:
    readers, may_lack = input_readers(flags, model)
    with progress(None, f"loading {Path(model.name).name}"), Call("load"):
        sets = InputSets(sizing, readers, may_lack, casts_floats)
    if notes_baked:
        note_baked(Path(model.name), sets.graphs[0])
    return sets


def _folders_and_files(flags: list[str] | None) -> tuple[list[Path], list[str]]:
    folders = [path for flag in flags or () if os.path.isdir(path := Path(flag).expanduser())]
    return folders, [flag for flag in flags or () if Path(flag).expanduser() not in folders]


def _sets_in(folder: Path) -> list[Path]:
    # Names with a dot in front are what macOS leaves beside a file.
    files = sorted(folder.glob("[!.]*.[nN][pP][zZ]"))
    if not files:
        raise DataError(f"{folder}: holds no .npz file; write each set of inputs with numpy.savez")
    return files


def write_outputs(path: Path, outputs: Mapping[str, NDArray]) -> None:
    """numpy's formats lack our narrowest types, so those are written as the next wider one."""
    arrays = {name: _storable(array) for name, array in outputs.items()}
    with atomic_write(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, next(iter(arrays.values())))
            return
        # np.savez would take an output called "file" for its own parameter.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)


def _storable(array: NDArray) -> NDArray:
    info = DATA_TYPES[array.dtype.name]
    if hasattr(np, info.name):
        return array
    return array.astype("float32" if info.is_float else info.byte_type)
