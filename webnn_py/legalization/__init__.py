"""Rules that write a node with what a target has, and the search over them."""
