"""Every target, measured beside its peer: ``python -m benchmarks``."""
