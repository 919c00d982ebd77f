"""Every rule that keeps a node's meaning, the least intrusive first."""

from webnn_py.legalization.rules import (
    elementwise,
    indexing,
    layers,
    layouts,
    movement,
    quantization,
    ranks,
    recurrent,
    types,
    windows,
)

RULES = [
    *quantization.LAYOUT_RULES,
    *quantization.TYPE_RULES,
    *(rule for family in (types, layouts, ranks) for rule in family.RULES),
    *(rule for family in (elementwise, layers, movement, indexing) for rule in family.RULES),
    *(rule for family in (windows, quantization, recurrent) for rule in family.RULES),
]
