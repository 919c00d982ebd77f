"""Random valid calls of each operator, and case tables made from them."""
