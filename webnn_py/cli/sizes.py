"""A model's graphs at the sizes that `--dim` lists, for a module that serves them all."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path

from webnn_py.builder.calls import Call
from webnn_py.cli.models import note_baked
from webnn_py.cli.output import print_warning, progress
from webnn_py.errors import NotSupportedError, ValidationError, WebNNError
from webnn_py.formats.files import ModelFile
from webnn_py.formats.javascript.writer import SizedGraph
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray


def sized_graphs(
    model: ModelFile,
    target: Target,
    lists: Mapping[str, Sequence[int]],
    examples: Mapping[str, NDArray],
) -> Iterator[SizedGraph]:
    """The graph for each combination that the model accepts, which must include each listed size.
    `examples` give the other dimensions, and the values that must be baked in."""
    varying = {name: sizes for name, sizes in lists.items() if len(sizes) > 1}
    with Call("load"):
        common, examples = _common_sizes(model, lists, examples)
    accepted, refused = set[tuple[str, int]](), list[tuple[dict[str, int], WebNNError]]()
    for combination in product(*varying.values()):
        own = dict(zip(varying, combination, strict=True))
        try:
            with progress(None, f"loading {Path(model.name).name}"), Call("load"):
                graph = model.graph(target, common | own, examples=examples)
        except (ValidationError, NotSupportedError) as error:
            if not varying:
                raise
            refused.append((own, error))
            continue
        if not accepted:
            note_baked(Path(model.name), graph)
        accepted.update(own.items())
        yield common | own, graph
    for own, reason in refused:
        if not accepted.issuperset(own.items()):
            reason.args = (f"at {_spelled(own)}: {reason}",)
            raise reason
    for own, reason in refused:
        print_warning(f"left out {_spelled(own)}, which the model does not accept: {reason}")


def _common_sizes(
    model: ModelFile, lists: Mapping[str, Sequence[int]], examples: Mapping[str, NDArray]
) -> tuple[dict[str, int], dict[str, NDArray]]:
    """The sizes that all combinations share, and the examples that fit them all."""
    varying = {name for name, sizes in lists.items() if len(sizes) > 1}
    stated = {name: sizes[0] for name, sizes in lists.items()}
    fitting = {}
    for name, x in examples.items():
        declared = model.inputs[name].shape or () if name in model.inputs else ()
        if varying.isdisjoint(declared):
            fitting[name] = x
        elif len(declared) == x.ndim:
            shown = zip(declared, x.shape, strict=True)
            stated = {free: size for free, size in shown if isinstance(free, str)} | stated
    shapes = model.shapes(stated, {name: x for name, x in fitting.items() if name in model.inputs})
    common = {
        free: size
        for name, (_, declared) in model.inputs.items()
        for free, size in zip(declared or (), shapes[name], strict=False)
        if isinstance(free, str) and free not in varying
    }
    return common, fitting


def _spelled(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())
