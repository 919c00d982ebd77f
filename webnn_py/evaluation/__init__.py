"""Running a model on sets of inputs, and judging what it gives."""
