"""Markov chains over directed acyclic graphs. They see only tables of weighted parent sets, never a score."""
