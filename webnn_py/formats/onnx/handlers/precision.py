"""When a float16 node has to be computed in float32."""

from webnn_py.builder import MLOperand
from webnn_py.formats.building import LabellingBuilder
from webnn_py.graph.data_types import cast_number


def widened(builder: LabellingBuilder, x: MLOperand) -> MLOperand:
    """For squares and sums, which soon overflow float16."""
    return builder.cast(x, "float32") if x.data_type == "float16" else x


def type_holding(x: MLOperand, *options: float, within: float = 0) -> str:
    """WebNN casts options to the input's type: x's own type, unless that would change them."""
    if x.data_type == "float16" and any(
        abs(cast_number(option, "float16") - option) > within * abs(option) for option in options
    ):
        return "float32"
    return x.data_type
