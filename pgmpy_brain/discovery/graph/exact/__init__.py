"""The exact posterior over small graphs. Like the sampler, it sees only weighted parent sets, never a score."""
