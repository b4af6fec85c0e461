"""A double dissociation against the other accounts of the same two functions."""

import itertools
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from pgmpy_brain.checks.correlated import SharedNoise
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.discovery.parent_sets import all_sets

COLUMNS = ["rival", "first", "second", "log_bayes_factor"]
_N_OTHER_PAIRS = 3
Parents = tuple[Hashable, ...]


def rank_rivals(
    leaves: Sequence[Leaf], claim: Sequence[Hashable], best_sets: Sequence[Parents], noise: SharedNoise
) -> pd.DataFrame:
    """Give the log Bayes factor of "each function has its one region of ``claim``" against each rival."""

    def completed(account: Sequence[Parents]) -> tuple[Parents, ...]:
        required = ([leaf.columns.names[row] for row in leaf.prior.required] for leaf in leaves)
        return tuple(tuple(sorted({*own, *held}, key=str)) for own, held in zip(account, required, strict=True))

    def log_score(account: Sequence[Parents]) -> float:
        first, second = sets = [_rows(leaf, parents) for leaf, parents in zip(leaves, account, strict=True)]
        return sum(map(_log_score, leaves, sets, strict=True)) + noise.log_corrections([first], [second]).item()

    own = completed([(region,) for region in claim])
    kinds = {own: ""}
    for kind, first, second in [*_rivals(leaves, *claim), ("most probable sets", best_sets[0], best_sets[1])]:
        kinds.setdefault(completed([first, second]), kind)
    claimed = log_score(own)
    rows = [(kind, *account, claimed - log_score(account)) for account, kind in kinds.items() if kind]
    return pd.DataFrame(rows, columns=COLUMNS).sort_values("log_bayes_factor", kind="stable", ignore_index=True)


def _rows(leaf: Leaf, parents: Parents) -> tuple[int, ...]:
    return tuple(sorted({leaf.columns.position[name] for name in parents} - {*leaf.design.held}))


def _log_score(leaf: Leaf, rows: tuple[int, ...]) -> float:
    members = np.arange(len(rows), dtype=np.int16)[None]
    return float(leaf.scorer.score_sets(leaf.child, np.array(rows, np.int64), members)[0])


def _single_scores(leaf: Leaf) -> dict[Hashable, float]:
    """Score each region as the only one, the best first."""
    candidates = np.delete(leaf.prior.candidates, list(leaf.thin))
    scores = leaf.scorer.screen_sets(leaf.child, candidates, all_sets(len(candidates), 1))
    return {leaf.columns.names[candidates[place]]: scores[place] for place in np.argsort(-scores, kind="stable")}


def _rivals(leaves: Sequence[Leaf], a: Hashable, b: Hashable) -> Iterator[tuple[str, Parents, Parents]]:
    yield "the regions swapped", (b,), (a,)
    yield from (("a shared region", *account) for account in [((a, b), (b,)), ((a,), (a, b)), ((a, b), (a, b))])
    yield from (("a function without a region", *account) for account in [((a,), ()), ((), (b,)), ((), ())])

    first, second = (_single_scores(leaf) for leaf in leaves)
    if common := [region for region in first if region in second]:
        best = max(common, key=lambda region: first[region] + second[region])
        yield "one region for both", (best,), (best,)
    leaders = (list(scores)[: _N_OTHER_PAIRS + 2] for scores in (first, second))
    pairs = [(c, d) for c, d in itertools.product(*leaders) if c != d and {c, d} != {a, b}]
    for c, d in sorted(pairs, key=lambda pair: -first[pair[0]] - second[pair[1]])[:_N_OTHER_PAIRS]:
        yield "another double dissociation", (c,), (d,)
