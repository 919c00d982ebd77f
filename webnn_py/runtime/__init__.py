"""From a graph to a plan that runs: kernels, precision, constant folding and liveness."""
