"""`webnn-py adapt`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from webnn_py.adaptation.adapting import Job
from webnn_py.adaptation.delivery import deliver
from webnn_py.adaptation.editions import ModelOrigin, check_edition_name
from webnn_py.adaptation.limits import UnfitError
from webnn_py.cli.models import (
    InputsOrFolders,
    LimitsFile,
    MaskInput,
    MaxError,
    MetricName,
    ModelPath,
    OnlyOutputs,
    SizeLists,
    open_with_examples,
    parse_size_lists,
    read_input_sets,
)
from webnn_py.cli.output import (
    FAILURE_FOUND,
    print_lines,
    print_warning,
    progress,
    progress_bar,
    stdout,
)
from webnn_py.cli.sizes import sized_graphs
from webnn_py.devices import open_device
from webnn_py.devices.cpu import CPU
from webnn_py.errors import ValidationError, printable
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.evidence import Evidence
from webnn_py.evaluation.inputs import InputSets
from webnn_py.evaluation.sizing import listed_sizing
from webnn_py.files import reserve
from webnn_py.formats import reserve_export
from webnn_py.formats.target import Target
from webnn_py.reports.adaptation import print_adaptation
from webnn_py.reports.terminal import print_line


def adapt_model(
    path: ModelPath,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="F", dir_okay=False, help="F.safetensors, F.onnx or F.mjs."
        ),
    ],
    device_name: Annotated[
        str | None, typer.Option("--device", metavar="DEVICE", help="The target.")
    ] = None,
    limits_file: LimitsFile = None,
    dimensions: SizeLists = None,
    inputs: InputsOrFolders = None,
    range_flags: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="INPUT=LOW:HIGH",
            help="The values that an integer input can have. May be repeated.",
        ),
    ] = None,
    float16: Annotated[
        bool, typer.Option("--float16", help="Put as much in float16 as the bound allows.")
    ] = False,
    metric: MetricName = None,
    max_error: MaxError = None,
    only: OnlyOutputs = None,
    mask: MaskInput = None,
) -> None:
    """Write a model that the target takes and computes accurately."""
    if bool(device_name) == bool(limits_file):
        raise ValidationError("name one target, with --device D or with --limits F.json")
    check_edition_name(output)
    ranges, lists = _parse_ranges(range_flags), parse_size_lists(dimensions, output)
    reserve(output)
    with progress(None, f"starting {device_name or limits_file}"):
        device = open_device(device_name or f"npu:{limits_file}")
    criterion = Criterion.of(metric, max_error, only, mask)
    origin, sets = _read_model(path, lists, inputs, output)
    try:
        with progress_bar(counted=False) as bar:
            task = bar.add_task("", total=None)
            evidence = Evidence(
                sets,
                criterion,
                lambda doing, count=0: bar.update(task, description=printable(doing)),
                stated_ranges=ranges,
            )
            job = Job(evidence, device, False, float16, origin.is_edited_for(output))
            report = deliver(job.prove(), origin, output)
    except UnfitError as error:
        print_lines(stdout, "FAIL", f"{error}\nnothing was written")
        raise typer.Exit(FAILURE_FOUND) from None
    print_adaptation(report, stdout)
    for warning in report["warnings"]:
        print_warning(warning)
    print_line(stdout, "wrote", "green", " and ".join(report["files"]))


def _read_model(
    path: Path, lists: Mapping[str, Sequence[int]], inputs: list[str] | None, output: Path
) -> tuple[ModelOrigin, InputSets]:
    (file, _), target = open_with_examples(path, None, True), Target(CPU.compute)
    origin = ModelOrigin(file, {name: sizes[0] for name, sizes in lists.items()})
    is_edited = origin.is_edited_for(output)
    if is_edited and not inputs and (free := [k for k in file.free_dimensions if k not in lists]):
        raise ValidationError(
            f"{path.name} has free dimensions. To keep them free, show their sizes with --input "
            f"FOLDER; to fix them in the file, give {' '.join(f'--dim {k}=N' for k in free)}"
        )
    sets = read_input_sets(inputs, file, listed_sizing(file, target, lists), notes_baked=False)
    if not is_edited and output.suffix.lower() != ".safetensors":
        reserve_export(sets.graphs[0], output)
    if any(len(sizes) > 1 for sizes in lists.values()):
        origin = replace(origin, listed=list(sized_graphs(file, target, lists, sets.given(0))))
    return origin, sets


def _parse_ranges(flags: list[str] | None) -> dict[str, tuple[int, int]]:
    ranges: dict[str, tuple[int, int]] = {}
    for flag in flags or ():
        if not (parts := re.fullmatch(r"(.+)=\s*([-+]?\d{1,20})\s*:\s*([-+]?\d{1,20})\s*", flag)):
            raise ValidationError(f"--range takes INPUT=LOW:HIGH with whole numbers, not {flag!r}")
        ends = int(parts[2]), int(parts[3])
        if ranges.setdefault(parts[1], ends) != ends:
            raise ValidationError(f"--range gives {parts[1]!r} two ranges")
    return ranges
