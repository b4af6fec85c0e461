"""How often the blankets come out the same when the subjects are resampled."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pgmpy_brain.checks.resampling import Rule, leaves_of, refit_nanoseconds, resampled
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import check_count, check_known
from pgmpy_brain.resampling.draws import bootstrap, repeated

MAX_RESAMPLES = 1_000_000
# The share of resamples that a stable blanket needs. Jackknife samples differ by one subject, so they must agree more.
STABLE_FROM = {"bootstrap": 0.5, "jackknife": 0.8}
_BATCH_NANOSECONDS = 5e7
Pattern = tuple[Hashable, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Stability:
    """What `BrainBehaviorModel.stability` found. A pattern is a tuple of regions.

    Attributes
    ----------
    summary : pandas.DataFrame
        One row a ``function``: its reported ``blanket`` with that pattern's ``frequency``, the commonest pattern
        (``mode``, ``mode_frequency``), and whether the blanket is ``stable``.
    patterns : pandas.DataFrame
        Each ``function``'s patterns (``regions``) with their ``frequency``, the commonest first.
    joint : pandas.Series
        The frequency of each combination of all the functions' patterns, the commonest first: the paper's Psi.
    regions : pandas.DataFrame
        One row a ``function`` and ``region``: the ``frequency`` with which it was chosen (NaN if untestable), and
        whether it is ``in_blanket``.
    method : str
        "bootstrap" or "jackknife".
    n_resamples : int
        How many there were.

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table)
    >>> model.stability("jackknife").joint.index[0]
    (('R1',), ('R2',))
    """

    summary: pd.DataFrame
    patterns: pd.DataFrame
    joint: pd.Series
    regions: pd.DataFrame
    method: str
    n_resamples: int

    def __repr__(self) -> str:
        lines = [f"{self.n_resamples:,} {self.method} samples"]
        for function, blanket, frequency, mode, mode_frequency, stable in self.summary.itertuples(index=False):
            if not blanket:
                lines.append(f"{function}: no region was found, so no pattern is stable")
                continue
            line = f"{function}: {', '.join(map(str, blanket))} in {frequency:.0%}, {'' if stable else 'not '}stable"
            rival = f"; the mode is {', '.join(map(str, mode)) or 'no region'} in {mode_frequency:.0%}"
            lines.append(line + (rival if mode != blanket else ""))
        return "\n".join(lines)


def stability(
    model: BlanketEstimator, method: str = "bootstrap", n_resamples: int = 1000, *, keep_repeats: bool = False
) -> Stability:
    """Find the blankets again in resamples of the subjects.

    Resamples apply the model's rule and cap, and not its test, so they pick regions in noise too. A blanket is called
    stable only if it passed the test on all subjects, and it recurs exactly in half of the
    bootstrap samples or 80% of the jackknife samples.

    Parameters
    ----------
    method : {"bootstrap", "jackknife"}, default "bootstrap"
        Draw subjects with replacement, or leave each out in turn.
    n_resamples : int, default 1000
        The number of bootstrap samples. The jackknife has one for each subject.
    keep_repeats : bool, default False
        By default a subject who is drawn twice counts once, because a score takes a copy for new evidence and adds
        false regions. True counts every copy, as the paper does.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table).stability(n_resamples=200)
    200 bootstrap samples
    Fa: R1 in ...%, stable
    Fb: R2 in ...%, stable
    """
    check_known([method], STABLE_FROM, "method")
    check_count("n_resamples", n_resamples, 1, MAX_RESAMPLES)
    leaves = leaves_of(model)
    order, count = model.study().in_canonical_order()[1], n_resamples if method == "bootstrap" else model.n_subjects_
    rules = [Rule(model.rule, model.posteriors_[function].max_indegree) for function in leaves]
    batch = int(_BATCH_NANOSECONDS / refit_nanoseconds(model)) + 1
    work = partial(_resample, list(leaves.values()), rules, order, method, keep_repeats, model.seed)
    return _tabulate(model, repeated(work, count, batch, method.capitalize(), model.n_jobs), method)


def _resample(
    leaves: Sequence[Leaf],
    rules: Sequence[Rule],
    order: np.ndarray,
    method: str,
    keep_repeats: bool,
    seed: int,
    number: int,
) -> tuple[Pattern, ...]:
    if method == "jackknife":
        subjects = np.delete(order, number)
    else:
        subjects = order[bootstrap(len(order), np.random.default_rng([seed, number]), keep_repeats)]
    samples = (resampled(leaf, np.bincount(subjects, minlength=len(order))) for leaf in leaves)
    return tuple(rule.blanket(leaf, rule.posterior(leaf)) for leaf, rule in zip(samples, rules, strict=True))


def _frequencies(patterns: Sequence[Pattern]) -> dict[Pattern, float]:
    return {pattern: count / len(patterns) for pattern, count in Counter(patterns).most_common()}


def _tabulate(model: BlanketEstimator, joint: Sequence[tuple[Pattern, ...]], method: str) -> Stability:
    summary, patterns, regions = [], [], []
    for (function, posterior), own in zip(model.posteriors_.items(), zip(*joint, strict=True), strict=True):
        frequencies, blanket = _frequencies(own), tuple(sorted(posterior.blanket, key=str))
        frequency = frequencies.get(blanket, 0.0)
        stable = bool(blanket) and posterior.passed and frequency >= STABLE_FROM[method]
        summary.append((function, blanket, frequency, *next(iter(frequencies.items())), stable))
        patterns += [(function, *item) for item in frequencies.items()]
        chosen, untestable = Counter(region for pattern in own for region in pattern), set(posterior.untestable)
        regions += [
            (function, region, np.nan if region in untestable else chosen[region] / len(own), region in blanket)
            for region in posterior.effects.index
        ]
    together = _frequencies(joint)
    levels = [pd.Index(own, tupleize_cols=False).factorize() for own in zip(*together, strict=True)]
    index = pd.MultiIndex([level for _, level in levels], [codes for codes, _ in levels], names=list(model.posteriors_))
    return Stability(
        pd.DataFrame(summary, columns=["function", "blanket", "frequency", "mode", "mode_frequency", "stable"]),
        pd.DataFrame(patterns, columns=["function", "regions", "frequency"]),
        pd.Series(list(together.values()), index, name="frequency"),
        pd.DataFrame(regions, columns=["function", "region", "frequency", "in_blanket"]),
        method,
        len(joint),
    )
