"""The parts of pgmpy whose import loads ``pgmpy.estimators``, which warns about classes that are not used here."""

import warnings

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)
    from pgmpy.estimators import StructureEstimator
    from pgmpy.inference import VariableElimination

__all__ = ["StructureEstimator", "VariableElimination"]
