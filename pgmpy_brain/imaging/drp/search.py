"""The recursion, and the permutation test that holds its false discoveries down."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from pgmpy_brain.exceptions import InputError, check_count, check_known
from pgmpy_brain.imaging.drp.contingency import Contingency
from pgmpy_brain.imaging.drp.criterion import Criterion
from pgmpy_brain.imaging.drp.linear import Linear, Pearson, RankSum
from pgmpy_brain.imaging.drp.target import Target
from pgmpy_brain.imaging.drp.tree import Tree
from pgmpy_brain.resampling.permutation import null_distribution, p_values

MAX_PERMUTATIONS = 1_000_000
_LINEAR = {"t": Linear, "ranksum": RankSum, "pearson": Pearson}
_CUT = ("chi2", "fisher")
_BATCH, _ENOUGH_TO_PUBLISH = 50, 1000


@dataclass(frozen=True)
class Rule:
    """When a cuboid discriminates. The fields are parameters of `DRP`."""

    test: str
    alpha: float
    correction: str | None
    n_permutations: int
    threshold: float | None
    min_correlation: float | None
    seed: int

    def __post_init__(self) -> None:
        check_known([self.test], [*_LINEAR, *_CUT], "test")
        check_known([self.correction], ["fwer", None], "correction")
        check_count("seed", self.seed, 0, 2**63 - 1)
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha!r}.")
        if self.correction:
            least = int(np.ceil(1 / self.alpha)) - 1
            check_count(f"For alpha={self.alpha:g}, n_permutations", self.n_permutations, least, MAX_PERMUTATIONS)
        if self.threshold is not None and not (self.test in _CUT and isinstance(self.threshold, Real)):
            raise InputError("threshold is the number at which the tests 'chi2' and 'fisher' cut a mean. Leave it out.")
        if self.min_correlation is not None and not (self.test == "pearson" and 0 < self.min_correlation < 1):
            raise InputError("min_correlation must lie between 0 and 1, and goes with the test 'pearson'.")

    def check_target(self, target: Target) -> None:
        """Refuse a target that the test is not defined for."""
        if target.classes is None and self.test in _CUT:
            raise InputError(f"The test {self.test!r} needs groups, not a score. Use 't', 'ranksum' or 'pearson'.")
        if target.classes and len(target.classes) > 2 and self.test in ("pearson", "fisher"):
            raise InputError(
                f"The test {self.test!r} compares two groups, not {len(target.classes)}. Use 't', 'ranksum' or 'chi2'."
            )

    def criterion(self, means: np.ndarray, target: Target) -> Criterion:
        """Set up the test of these subjects x cuboids."""
        if self.test in _CUT:
            return Contingency(means, target, self.test == "fisher", self.threshold)
        return _LINEAR[self.test](means, target)


@dataclass(frozen=True)
class Partition:
    """The outcome of the recursion. Arrays but ``cuboids`` run over the whole tree."""

    cuboids: np.ndarray  # those that discriminate, below none that does
    discriminates: np.ndarray  # whether or not the recursion got there
    tested: np.ndarray
    p_corrected: np.ndarray  # NaN if untestable or not computed
    smallest_possible_p: float  # that the best of the shuffles would have had
    criterion: Criterion


def partition(
    tree: Tree, means: np.ndarray, target: Target, rule: Rule, n_jobs: int | None = 1, in_fold: bool = False
) -> Partition:
    """Split each cuboid until it discriminates. In a fold, shuffling stops once no cuboid can pass."""
    criterion = rule.criterion(means, target)
    testable = np.flatnonzero(criterion.testable)
    discriminates, p_corrected, floor = criterion.testable.copy(), np.full(means.shape[1], np.nan), 0.0
    if rule.correction and len(testable):
        observed = criterion.scores(np.arange(len(means))[None])[0]
        maxima = _null_maxima(criterion, rule, n_jobs, observed.max(), in_fold)
        p = p_values(np.append(observed, max(maxima.max(), observed.max())), maxima)
        p_corrected[testable], floor = p[:-1], p[-1]
        discriminates &= p_corrected <= rule.alpha
    if rule.min_correlation is not None:
        discriminates[testable] &= criterion.results(testable)["statistic"].abs().to_numpy() > rule.min_correlation
    elif not rule.correction:
        discriminates[testable] = criterion.results(testable)["p"].to_numpy() < rule.alpha
    tested = tree.reached(discriminates) & criterion.testable
    return Partition(np.flatnonzero(tested & discriminates), discriminates, tested, p_corrected, floor, criterion)


def _null_maxima(criterion: Criterion, rule: Rule, n_jobs: int | None, best: float, in_fold: bool) -> np.ndarray:
    """Give each shuffle's best score in the whole tree, whichever cuboids the recursion would reach.

    Where chance in the shuffles could decide whether anything is found, there are up to ten times as many.
    """
    n_subjects, n_cuboids = criterion.means.shape

    def hopeless(maxima: np.ndarray) -> bool:
        n_better = p_values(best, maxima) * (1 + len(maxima))
        return bool(n_better > rule.alpha * (1 + rule.n_permutations) + 1e-9)

    def clear(maxima: np.ndarray) -> bool:
        error = np.sqrt(rule.alpha * (1 - rule.alpha) / len(maxima))
        return len(maxima) >= rule.n_permutations and bool(abs(p_values(best, maxima) - rule.alpha) > 3 * error)

    batch = int(np.clip(1e8 // (n_subjects * n_cuboids), 1, _BATCH))  # A batch takes under a second.
    in_earnest = rule.n_permutations >= _ENOUGH_TO_PUBLISH and not in_fold
    most = min(10 * rule.n_permutations, MAX_PERMUTATIONS) if in_earnest else rule.n_permutations
    maxima = null_distribution(
        lambda shuffles: criterion.scores(shuffles).max(axis=1),
        np.zeros(n_subjects, int),
        most,
        rule.seed,
        batch=batch,
        enough=hopeless if in_fold else clear,
        n_jobs=n_jobs,
        description="" if in_fold else "Shuffling",
    )
    return maxima[: rule.n_permutations] if len(maxima) < rule.n_permutations + batch else maxima
