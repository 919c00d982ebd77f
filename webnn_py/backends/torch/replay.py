"""A plan that runs as a captured CUDA graph. Importing this module imports torch."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import torch

from webnn_py.graph.nodes import Graph, Node
from webnn_py.kernels.primitives import Array, Backend
from webnn_py.runtime.engine import Operation
from webnn_py.runtime.plan import Plan

# torch allows one capture at a time in a process.
_CAPTURING = Lock()


class ReplayedPlan(Plan):
    """A replay reads and writes fixed buffers, so inputs are copied in and outputs copied out."""

    def __init__(self, graph: Graph, backend: Backend, bind: Callable[[Node[Any]], Operation]):
        super().__init__(graph, backend, bind)
        self._lock = Lock()
        self._captured: tuple[torch.cuda.CUDAGraph, list[Array], list[Array]] | None = None

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        if not inputs:
            return super().run(inputs)
        with self._lock, torch.cuda.device(inputs[0].device):
            self._captured = self._captured or self._capture(inputs)
            graph, sources, results = self._captured
            for source, x in zip(sources, inputs, strict=True):
                source.copy_(x)
            graph.replay()
            return [result.clone() for result in results]

    def _capture(self, inputs: Sequence[Array]) -> tuple[Any, list[Array], list[Array]]:
        cuda: Any = torch.cuda
        sources = [x.clone(memory_format=torch.contiguous_format) for x in inputs]
        graph, stream = cuda.CUDAGraph(), cuda.Stream()
        stream.wait_stream(cuda.current_stream())
        with cuda.stream(stream):
            super().run(sources)  # Libraries set up their workspaces, which a capture forbids.
        with _CAPTURING, cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            results = super().run(sources)
        return graph, sources, results
