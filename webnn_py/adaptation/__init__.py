"""What a target refuses of a graph, and the changes that make it run there accurately."""
