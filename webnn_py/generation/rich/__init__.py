"""Richer cases: chains, constants, ties, special values and odd sizes, checked for fairness."""
