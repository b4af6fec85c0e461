"""Scores of a child given a set of parents, one a file."""
