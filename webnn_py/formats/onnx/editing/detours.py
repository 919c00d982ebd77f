"""Ways round sound ONNX that ONNX Runtime cannot load."""

import numpy as np

from webnn_py.formats.onnx.editing.drafting import GraphDraft, type_of


def widen_weights_after_transposes(draft: GraphDraft) -> None:
    """On a CPU, versions 1.23 to 1.32 crash while they optimize a float16 MatMul of a matrix of
    weights and a Transpose that moves the first axis to one of the last two places, as PyTorch's
    `batch_first` does. They do not if the weights have that rank too."""
    for node in [node for node in draft.graph.all_nodes() if node.op_type == "MatMul"]:
        x, weights = node.inputs
        maker, array = x and x.producer(), draft.constants.get(weights) if weights else None
        if not (maker and weights) or maker.op_type != "Transpose" or array is None:
            continue
        order = list(maker.attributes.get_ints("perm", ()))
        rotates = len(order) > 2 and order[:-2] == [*range(1, len(order) - 1)]
        if rotates and array.ndim == 2 and type_of(weights) == "float16":
            shape = np.array([*[1] * (len(order) - 2), *array.shape], np.int64)
            node.replace_input_with(1, draft.apply("Reshape", weights, shape))
