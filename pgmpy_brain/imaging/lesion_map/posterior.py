"""The posterior over sets of shapes: several chains, run until they agree."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pgmpy_brain.data.least_squares import LeastSquares
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.families.design import COLLINEAR, Design
from pgmpy_brain.imaging.lesion_map.sampler import MAX_SHAPES, NO_FORM, Births, Prior, Regression, walk
from pgmpy_brain.imaging.lesion_map.shapes import ROOTED, WIDTH, Cohort, summed_cover
from pgmpy_brain.parallel import in_threads

N_CHAINS, FIRST_MOVES = 8, 4000
TARGET_ERROR = 0.08  # the largest Monte Carlo error of a voxel's probability, at which sampling stops
_WARM_UP = (np.geomspace(0.3, 1, 1500), np.ones(750), np.ones(750))
_N_DRAWS = 64  # of each chain in each round


@dataclass(frozen=True)
class Draws:
    """Sets of shapes."""

    shapes: np.ndarray  # draws x `MAX_SHAPES` x `WIDTH`
    states: np.ndarray  # each draw's number of shapes, and its form of overall damage

    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the shapes that are in use, and the draw that each belongs to."""
        used = np.arange(MAX_SHAPES) < self.states[:, :1]
        return self.shapes[used], np.nonzero(used)[0]

    def thinned(self, count: int) -> Draws:
        """Keep this many, evenly spaced."""
        kept = ((np.arange(count) + 0.5) * len(self.states) / count).astype(int)
        return Draws(self.shapes[kept], self.states[kept])

    @staticmethod
    def joined(parts: list[Draws]) -> Draws:
        """Put several lots of draws one after another."""
        return Draws(np.concatenate([part.shapes for part in parts]), np.concatenate([part.states for part in parts]))


@dataclass(frozen=True)
class Posterior:
    """The chains' draws, and the mean of their cover."""

    draws: Draws
    probability: np.ndarray  # 0 where unknown
    error: float  # the largest standard error of a voxel's probability, from the differences between chains
    n_moves: int  # of each chain, after its warm-up


class _Chain:
    """One chain's current set and its own random numbers, so that no result depends on the threads."""

    def __init__(self, cohort: Cohort, prior: Prior, rng: np.random.Generator) -> None:
        self._cohort, self._prior, self._rng = cohort, prior, rng
        self._shapes, self._state = np.zeros((MAX_SHAPES, WIDTH)), np.array([0, NO_FORM])

    def run(self, regression: Regression, births: Births, powers: np.ndarray) -> Draws:
        """Go on from where the chain stopped."""
        shapes, states = np.zeros((_N_DRAWS, MAX_SHAPES, WIDTH)), np.zeros((_N_DRAWS, 2), np.int64)
        problem = self._cohort.space, self._cohort.lines, regression, births, self._prior
        walk(self._shapes, self._state, *problem, powers, shapes, states, self._rng)
        return Draws(shapes, states)


def sample(leaf: Leaf, cohort: Cohort, prior: Prior, max_moves: int, seed: int, n_jobs: int | None) -> Posterior:
    """Sample the shapes that the leaf's function depends on. ``cohort`` has the leaf's subjects in the leaf's order."""
    chains = [_Chain(cohort, prior, rng) for rng in np.random.default_rng(seed).spawn(N_CHAINS)]

    def run(powers: np.ndarray) -> list[Draws]:
        return list(
            in_threads(partial(_Chain.run, regression=regression, births=births, powers=powers), chains, n_jobs)
        )

    # The family's likelihood is approximated around the chains' mean fit, which settles during the warm-up. After
    # that the target is fixed, and the same for every chain.
    regression, unexplained = _working_problem(leaf, None)
    births = _births(cohort, regression, unexplained)
    for powers in _WARM_UP:
        latest = Draws.joined([Draws(own.shapes[-1::-16], own.states[-1::-16]).thinned(2) for own in run(powers)])
        regression, unexplained = _working_problem(leaf, _mean_fit(leaf, cohort, regression, latest))
        births = _births(cohort, regression, unexplained)

    rounds, covers, n_moves = [], np.zeros((N_CHAINS, *cohort.known.shape)), min(FIRST_MOVES, max_moves)
    while True:
        rounds.append(run(np.ones(n_moves)))
        for cover, draws in zip(covers, rounds[-1], strict=True):
            shapes, owners = draws.listed()
            cover += summed_cover(shapes, owners, np.ones(len(shapes)), cohort.space)
        maps = covers[:, cohort.known] / (len(rounds) * _N_DRAWS)
        error = float(maps.std(axis=0, ddof=1).max() / np.sqrt(N_CHAINS))
        if error <= TARGET_ERROR or (len(rounds) + 1) * n_moves > max_moves:
            break
    probability = np.zeros(cohort.known.shape)
    probability[cohort.known] = maps.mean(axis=0).clip(max=1)
    by_chain = [draws for chain in zip(*rounds, strict=True) for draws in chain]
    return Posterior(Draws.joined(by_chain), probability, error, len(rounds) * n_moves)


def _mean_fit(leaf: Leaf, cohort: Cohort, regression: Regression, draws: Draws) -> np.ndarray:
    """Average each subject's part of the working response that the draws' loads and overall damage explain."""
    (shapes, owners), total = draws.listed(), np.zeros(leaf.columns.n_subjects)
    loads = cohort.loads(shapes).astype(float) ** (1 - shapes[:, [ROOTED]] / 2)
    for draw, form in enumerate(draws.states[:, 1]):
        x = np.vstack([loads[owners == draw], leaf.columns.values[leaf.overall[form : form + 1]]])
        if len(x):
            total += LeastSquares(_adjusted(x, regression)).coefficients(regression.response) @ x
    return total / len(draws.states)


def _working_problem(leaf: Leaf, fitted: np.ndarray | None) -> tuple[Regression, np.ndarray]:
    """Give the least-squares problem that is nearest to the family's around a fit, and that fit's residuals."""
    design, regions = leaf.design, []
    if fitted is not None and design.covariates.residuals(fitted).var() > COLLINEAR * fitted.var():
        values, regions = leaf.columns.values.copy(), [int(leaf.choice.candidates[0])]
        values[regions[0]] = fitted
        design = Design(replace(leaf.columns, values=values), design.held)
    response, weights = leaf.family.fit(design, leaf.child, regions).working_for_search()
    roots = np.sqrt(weights)
    basis = np.ascontiguousarray(LeastSquares(design.basis * roots).directions)
    regression = Regression(response, roots, basis, np.empty(0))
    overall = _adjusted(leaf.design.adjusted[leaf.design.index(leaf.overall)], regression)
    overall /= np.linalg.norm(overall, axis=1, keepdims=True).clip(1e-300)
    unexplained = LeastSquares(design.matrix(regions) * roots).residuals(response * roots)
    return regression._replace(response=_adjusted(response, regression), overall=overall), unexplained


def _adjusted(values: np.ndarray, regression: Regression) -> np.ndarray:
    weighted = values * regression.roots
    return weighted - weighted @ regression.basis.T @ regression.basis


def _births(cohort: Cohort, regression: Regression, unexplained: np.ndarray) -> Births:
    """Propose a third of the centres anywhere, a third where loads go with the response, and a third with the rest."""
    shapes, loads = cohort.lattice
    roots = regression.roots.astype(np.float32)
    held = loads @ (regression.basis * roots).T.astype(np.float32)
    squares = np.einsum("ij,ij,j->i", loads, loads, roots**2)
    lengths = np.maximum(squares - (held**2).sum(axis=1), 1e-4 * squares)
    chances = np.full(np.count_nonzero(cohort.known), 1 / np.count_nonzero(cohort.known))
    for target in (regression.response, unexplained):
        scores = (loads @ (target * roots).astype(np.float32)) ** 2 / lengths
        best = np.argsort(scores)[-len(scores) // 20 :]
        weights = np.exp(5 * scores[best] / max(scores.max(), 1e-30), dtype=float)
        cover = summed_cover(shapes[best], np.arange(len(best)), weights, cohort.space)[cohort.known]
        chances += cover / cover.sum()
    log_ratio, cumulative = np.full(cohort.known.shape, -np.inf), chances.cumsum()
    log_ratio[cohort.known] = np.log(chances.mean() / chances)
    return Births(
        np.ascontiguousarray(np.argwhere(cohort.known)), cumulative / cumulative[-1], log_ratio, cohort.bundles
    )
