"""One record for each operator, written from the specification. They feed test_validation.py."""

from . import (
    elementwise,
    indexing,
    movement,
    normalization,
    products,
    recurrent,
    reduction,
    windows,
)

FAMILIES = (elementwise, indexing, movement, normalization, products, recurrent, reduction, windows)
RECORDS = [record for family in FAMILIES for record in family.RECORDS]
