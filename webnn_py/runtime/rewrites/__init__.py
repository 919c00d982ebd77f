"""Rewrites, in the passes that apply them. None removes a rounding to float16, or a cast."""

from collections.abc import Sequence, Set

from webnn_py.graph.nodes import Graph
from webnn_py.runtime.rewrites import chaining, recognizing, simplifying, weights
from webnn_py.runtime.rewrites.base import Rule, Sweep

Passes = Sequence[Sequence[Rule]]

_COMMON: Passes = (
    (
        simplifying.drop_copy,
        simplifying.join_movements,
        simplifying.square_by_multiplying,
        simplifying.share_common_subexpression,
    ),
    (
        recognizing.recognize_gelu,
        recognizing.recognize_layer_normalization,
        recognizing.absorb_scale_and_bias,
        recognizing.recognize_attention,
        weights.fold_batch_normalization,
        weights.multiply_by_quantized_weights,
    ),
)
NUMPY_PASSES: Passes = (*_COMMON, (chaining.move_bias_into_chain, chaining.extend_chain))
TORCH_PASSES: Passes = (*_COMMON, (weights.fold_bias, chaining.extend_chain))


def after_passes(graph: Graph, passes: Passes, own: Set[int]) -> Graph:
    for rules in passes:
        graph = Sweep(graph, own).run(rules)
    return graph
