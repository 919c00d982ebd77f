"""The format of saved graphs, and its writer."""
