"""Array primitives on numpy and on torch, over which every kernel is written."""
