"""The parents of one function variable. A function is a leaf, so they do not depend on the rest of the graph."""
