"""All that the tests know of an operator is its record, written from the specification.

The tests of validation, accuracy, saving, export and JavaScript follow from the records.
"""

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
RECORD_OF = {record.name: record for record in RECORDS}
NOT_IN_IDL = {record.name for record in RECORDS if not record.in_idl}
