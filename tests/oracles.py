"""Slow, plain statements of what the fast code must compute."""

import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
from scipy.stats import binom, norm, rankdata


def dirichlet_score(data, child, parents, sample_size=None, states=None):
    """K2 (equation 3 of the paper) or BDeu, cell by cell."""
    n_states = {name: len((states or {}).get(name, set(data[name]))) for name in (child, *parents)}
    r = n_states[child]
    pseudo = 1 if sample_size is None else sample_size / (r * math.prod(n_states[name] for name in parents))
    rows = list(zip(*(data[name] for name in (child, *parents)), strict=True))
    cells, counts = Counter(row[1:] for row in rows), Counter(rows)
    return sum(math.lgamma(r * pseudo) - math.lgamma(n + r * pseudo) for n in cells.values()) + sum(
        math.lgamma(n + pseudo) - math.lgamma(pseudo) for n in counts.values()
    )


def g_prior_score(y, regressors, covariates):
    """The log Bayes factor against the covariates alone, from two least-squares fits."""
    n, base = len(y), np.column_stack([np.ones(len(y)), covariates])

    def unexplained(x):
        return ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum()

    share, freedom = unexplained(np.column_stack([base, regressors])) / unexplained(base), n - base.shape[1]
    return (freedom - regressors.shape[1]) / 2 * math.log(1 + n) - freedom / 2 * math.log(1 + n * share)


def subsets(names, most):
    return [chosen for size in range(most + 1) for chosen in itertools.combinations(names, size)]


def inclusion(log_weights, names):
    """From {parent set: log weight}."""
    weights = np.exp(np.array(list(log_weights.values())) - max(log_weights.values()))
    return pd.Series(
        {name: weights[[name in chosen for chosen in log_weights]].sum() / weights.sum() for name in names}
    )


def all_dags(choices):
    """Every acyclic way to give each node one of its {parent set: log weight}, with its probability."""
    names, dags = list(choices), {}
    for families in itertools.product(*choices.values()):
        placed = set()
        while ready := {n for n, own in zip(names, families, strict=True) if n not in placed and placed >= set(own)}:
            placed |= ready
        if len(placed) == len(names):
            edges = frozenset((parent, name) for name, own in zip(names, families, strict=True) for parent in own)
            dags[edges] = sum(choices[name][own] for name, own in zip(names, families, strict=True))
    peak = max(dags.values())
    total = sum(math.exp(weight - peak) for weight in dags.values())
    return {edges: math.exp(weight - peak) / total for edges, weight in dags.items()}


def edge_probabilities(dags, names):
    totals = Counter()
    for edges, probability in dags.items():
        for edge in edges:
            totals[edge] += probability
    return pd.DataFrame([[totals[a, b] for b in names] for a in names], names, names, float)


def lesion_like_loads(rng, n_subjects, n_regions):
    """Skewed loads, mostly 0, from lesions along a line of regions, so that neighbours are damaged together."""
    centre, radius = rng.uniform(0, n_regions, (n_subjects, 1)), rng.lognormal(-0.5, 0.9, (n_subjects, 1))
    edges = np.arange(n_regions)
    covered = np.minimum(centre + radius, edges + 1) - np.maximum(centre - radius, edges)
    loads = covered.clip(0) * rng.uniform(0.3, 1, covered.shape)
    return pd.DataFrame(loads, columns=[f"R{number}" for number in range(1, n_regions + 1)])


def assert_rare(n_found, n_studies):
    """The count is consistent with a true rate of 5%."""
    assert binom.sf(n_found - 1, n_studies, 0.05) > 0.025


def covariate_terms(values, n_terms):
    """A line, and a spline in the normal scores with evenly spaced knots, written as truncated powers."""
    values = np.asarray(values, float)
    scores, degree = norm.ppf((rankdata(values) - 0.5) / len(values)), min(n_terms, 3)
    knots = np.linspace(scores.min(), scores.max(), n_terms - degree + 2)[1:-1]
    powers = [scores**power for power in range(1, degree + 1)]
    return np.column_stack([values, *powers, *((scores - knot).clip(0) ** 3 for knot in knots)])
