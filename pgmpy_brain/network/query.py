"""pgmpy's variable elimination, with its mistakes of input and its cost checked first."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import opt_einsum
from pgmpy.factors.discrete import DiscreteFactor
from pgmpy.models import DiscreteBayesianNetwork

from pgmpy_brain.exceptions import InputError, check_known

if TYPE_CHECKING:
    from pgmpy.inference import VariableElimination

MAX_FACTOR = 2**27  # cells, which is 1 GB


def check_question(variables: Sequence[Hashable], evidence: Mapping[Hashable, Any], known: Iterable[Hashable]) -> None:
    """Refuse a query that names an unknown variable, asks nothing, or asks about its own evidence."""
    check_known([*variables, *evidence], known, "variable")
    if not variables or not evidence.keys().isdisjoint(variables):
        raise InputError("A query needs at least one variable, and none that is also evidence.")


def checked_query(
    network: DiscreteBayesianNetwork, variables: Sequence[Hashable], evidence: Mapping[Hashable, Any]
) -> DiscreteFactor:
    """Give the joint distribution of ``variables`` given ``evidence``."""
    from pgmpy_brain.discovery.quiet_pgmpy import VariableElimination  # It imports statsmodels, which is slow.

    if not isinstance(network, DiscreteBayesianNetwork):
        raise InputError("Queries need discrete variables. For continuous ones, use predict or network_.predict.")
    check_question(variables, evidence, network.nodes)
    for name, state in evidence.items():
        check_known([state], network.get_cpds(name).state_names[name], f"state of {name!r} named")

    inference = VariableElimination(network)
    _check_size(inference, variables, evidence)
    with np.errstate(invalid="ignore"):
        factor = inference.query(list(variables), dict(evidence), show_progress=False)
    if np.isnan(factor.values).any():
        raise InputError('This evidence has probability 0 under parameters="mle". Use the default parameters.')
    return factor


def _check_size(
    inference: VariableElimination, variables: Sequence[Hashable], evidence: Mapping[Hashable, Any]
) -> None:
    """Plan the contraction that pgmpy would carry out, on the network as pgmpy prunes it."""
    pruned, observed = inference._prune_bayesian_model(list(variables), dict(evidence))
    axis = {name: number for number, name in enumerate(pruned.nodes)}
    operands: list[Any] = []
    for cpd in pruned.cpds:
        if free := [name for name in cpd.variables if name not in observed]:
            values = cpd.values[tuple(0 if name in observed else slice(None) for name in cpd.variables)]
            operands += [values, [axis[name] for name in free]]
    contraction_path(*operands, [axis[name] for name in variables])


def contraction_path(*operands: Any) -> Any:
    """Plan an einsum of tables, each followed by its axes. Refuse one whose largest factor is past the limit."""
    path, plan = opt_einsum.contract_path(*operands, optimize="greedy")
    if plan.largest_intermediate > MAX_FACTOR:
        raise InputError(
            f"This query needs a factor of {plan.largest_intermediate:.1e} cells; the limit is {MAX_FACTOR:.1e}. Give "
            "evidence on more of the parents of what you ask about, or fit with a lower max_indegree."
        )
    return path
