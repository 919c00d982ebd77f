"""WebNN in the user's own Node, on the binding that quickjs uses too."""
