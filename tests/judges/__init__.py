"""The expected outputs of valid WebNN calls, from implementations that we did not write.

A judge sees floats as float64 and integers as Python's own, and takes the arguments and options
under their snake_case names. The code here is glue: layouts, padding, spelling, and the answers
that docs/operators.md gives where the specification leaves a result open. Each operator's
record in tests/records names its judge, or spells it out if one line is enough.
"""
