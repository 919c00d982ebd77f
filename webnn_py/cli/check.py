"""`webnn-py check`."""

from pathlib import Path
from typing import Annotated

import typer

from webnn_py.api import ml
from webnn_py.cli.models import (
    Dimensions,
    Examples,
    LimitsFile,
    MaskInput,
    MaxError,
    MetricName,
    ModelPath,
    OnlyOutputs,
    adapt_command,
    input_readers,
    open_model,
    parse_dimensions,
)
from webnn_py.cli.output import FAILURE_FOUND, progress, stdout
from webnn_py.devices import open_device
from webnn_py.devices.cpu import CPU
from webnn_py.devices.npu.device import npu_with
from webnn_py.devices.npu.profile import read_profile
from webnn_py.errors import ValidationError
from webnn_py.evaluation.criterion import Criterion
from webnn_py.evaluation.refusals import past_limits, refusals
from webnn_py.extras import require
from webnn_py.formats.target import Target
from webnn_py.reports.refusals import print_refusals
from webnn_py.reports.route import print_route
from webnn_py.reports.terminal import print_line


def check_model(
    path: ModelPath,
    limits_file: LimitsFile = None,
    device_name: Annotated[
        str | None,
        typer.Option("--device", metavar="DEVICE", help="A device; a real engine is asked itself."),
    ] = None,
    dimensions: Dimensions = None,
    inputs: Examples = None,
    via: Annotated[
        str | None,
        typer.Option(metavar="onnxruntime-web", help="Load it with your project's own package."),
    ] = None,
    metric: MetricName = None,
    max_error: MaxError = None,
    only: OnlyOutputs = None,
    mask: MaskInput = None,
) -> None:
    """List what a target would refuse of a model, grouped by cause."""
    if via is not None:
        criterion = Criterion.of(metric, max_error, only, mask)
        return _check_via(via, path, limits_file, device_name, dimensions, inputs, criterion)
    judging = {"--metric": metric, "--max-error": max_error, "--only": only or None, "--mask": mask}
    if given := [flag for flag, value in judging.items() if value is not None]:
        raise ValidationError(
            f"{given[0]} is for judging outputs, and check computes none without --via "
            "onnxruntime-web; to judge them on a device, use webnn-py compare"
        )
    if limits_file and not device_name:
        limits = npu_with("target", read_profile(limits_file)).hardware
        source = open_model(path, dimensions, Target(CPU.compute, int64=limits.has_int64), inputs)
        found, target = past_limits(source, limits), f"by the limits in {limits_file.name}"
    elif device_name and not limits_file:
        with progress(None, f"starting {device_name}"):
            device = open_device(device_name)
        source = open_model(
            path, dimensions, Target(CPU.compute, int64=device.limits.has_int64), inputs
        )
        with progress(None, f"asking {device_name}"):
            found, target = refusals(source, device, False), device.description
        if not found:
            print_refusals(stdout, "falls back:", "cyan", past_limits(source, device.native_limits))
    else:
        raise ValidationError("name one target, with --device D or with --limits F.json")
    print_refusals(stdout, "REFUSED", "red", found)
    refused = sum(refusal.index is not None for refusal in found)
    summary = f"{len(source.nodes) - refused} nodes accepted, {refused} refused ({target})"
    print_line(stdout, f"{path.name}:", "red" if found else "green", summary)
    if found:
        flags = ["--limits", str(limits_file)] if limits_file else ["--device", str(device_name)]
        print_line(stdout, "next:", "green", adapt_command(path, flags, dimensions, inputs))
        raise typer.Exit(FAILURE_FOUND)


def _check_via(
    via: str,
    path: Path,
    limits_file: Path | None,
    device_name: str | None,
    dimensions: list[str] | None,
    inputs: list[str] | None,
    criterion: Criterion,
) -> None:
    if via != "onnxruntime-web":
        raise ValidationError(f"--via takes onnxruntime-web, not {via!r}")
    if limits_file and device_name:
        raise ValidationError("name one target, with --device D or with --limits F.json")
    require("onnx", "onnx")
    from webnn_py.adaptation.route import follow_route, open_onnx

    context = ml.create_context(device_type=f"npu:{limits_file}" if limits_file else device_name)
    with progress(None, f"running {path.name} through {via}"):
        file, sizes = open_onnx(path), parse_dimensions(dimensions)
        readers, may_lack = input_readers(inputs, file)
        route = follow_route(file, context, sizes, readers, may_lack, criterion)
    print_route(route, criterion, context.device, stdout)
    if route.left or route.failure or route.differs:
        raise typer.Exit(FAILURE_FOUND)
