"""Every criterion against scipy, and the permutation test against its level."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from pgmpy_brain.imaging.drp.search import Rule, partition
from pgmpy_brain.imaging.drp.target import encode_target
from pgmpy_brain.imaging.drp.tree import Tree
from tests.oracles import covariate_terms

N = 24
TREE = Tree(np.ones((4, 4, 4), bool), np.eye(4), 2)


def rule(test, threshold=None, seed=0):
    return Rule(test, 0.05, "fwer", 99, threshold, None, seed)


def target(values, covariates=None):
    return encode_target(pd.Series(values), pd.DataFrame(covariates, range(len(values))), "auto", True)


def results(test, means, values, covariates=None, threshold=None):
    criterion, cuboids = rule(test, threshold).criterion(means, target(values, covariates)), np.arange(means.shape[1])
    assert criterion.testable.all()
    return pd.concat([criterion.results(cuboids), criterion.effects(cuboids)], axis=1)


@pytest.fixture(params=["whole", "patchy"])
def means(request):
    random = np.random.default_rng(1)
    means = (random.standard_normal((N, 12)) + np.linspace(0, 1, N)[:, None]).round(1)  # with ties
    return np.where(random.random(means.shape) < (0.15 if request.param == "patchy" else 0), np.nan, means)


def present(means, values):
    return [(column[~np.isnan(column)], values[~np.isnan(column)]) for column in means.T]


def samples(x, y):
    return [x[y == group] for group in np.unique(y)[::-1]]


TWO, THREE, SCORE = (np.arange(N) >= 10).astype(int), np.arange(N) // 8, np.linspace(0, 3, N) ** 2


@pytest.mark.parametrize(
    ("test", "values", "oracle"),
    [
        ("t", TWO, lambda x, y: stats.ttest_ind(*samples(x, y))),
        ("t", THREE, lambda x, y: stats.f_oneway(*samples(x, y))),
        ("pearson", TWO, stats.pearsonr),
        ("pearson", SCORE, stats.pearsonr),
        ("ranksum", THREE, lambda x, y: stats.kruskal(*samples(x, y))),
        ("ranksum", SCORE, stats.spearmanr),
    ],
)
def test_statistic_and_p_agree_with_scipy(means, test, values, oracle):
    expected = [tuple(oracle(x, y)) for x, y in present(means, values)]
    np.testing.assert_allclose(results(test, means, values)[["statistic", "p"]], expected, rtol=1e-8, atol=1e-12)


def test_rank_sum_is_mann_whitney_with_its_tie_correction(means):
    tests = [stats.mannwhitneyu(*samples(x, y), False, method="asymptotic") for x, y in present(means, TWO)]
    found = results("ranksum", means, TWO)
    np.testing.assert_allclose(found["p"], [test.pvalue for test in tests])
    np.testing.assert_allclose(found["effect"], [x[y == 1].mean() - x[y == 0].mean() for x, y in present(means, TWO)])


def test_a_score_gives_the_regression_slope(means):
    fits = [stats.linregress(y, x) for x, y in present(means, SCORE)]
    expected = [(fit.slope, fit.slope / fit.stderr, fit.pvalue) for fit in fits]
    np.testing.assert_allclose(results("t", means, SCORE)[["effect", "statistic", "p"]], expected)


@pytest.mark.parametrize("threshold", [0.3, None])
@pytest.mark.parametrize(("test", "values"), [("chi2", TWO), ("chi2", THREE), ("fisher", TWO)])
def test_cut_means_agree_with_scipy(means, test, values, threshold):
    found = results(test, means, values, threshold=threshold)
    for (x, y), row in zip(present(means, values), found.itertuples(), strict=True):
        table = pd.crosstab(x > row.threshold, y)
        expected = stats.fisher_exact(table) if test == "fisher" else stats.chi2_contingency(table, correction=False)
        assert row.p == pytest.approx(expected.pvalue)
        best = max(mutual_info_score(x > cut, y) for cut in np.unique(x)) if threshold is None else None
        assert row.threshold == threshold or mutual_info_score(x > row.threshold, y) == pytest.approx(best)


def test_covariates_agree_with_least_squares(means):
    age, site = np.random.default_rng(2).normal(70 + 5 * TWO, 5), np.array(["a", "b", "c"])[np.arange(N) % 3]
    found = results("t", means, TWO, {"age": age, "site": site})
    design = np.column_stack([TWO, np.ones(N), covariate_terms(age, 2), site == "b", site == "c"])
    for (x, rows), row in zip(present(means, design), found.itertuples(), strict=True):
        (slope, *_), (residual,), *_ = np.linalg.lstsq(rows, x)
        t = slope / np.sqrt(residual / (len(x) - 7) * np.linalg.inv(rows.T @ rows)[0, 0])
        assert (row.effect, row.statistic, row.p) == pytest.approx((slope, t, 2 * stats.t.sf(abs(t), len(x) - 7)))


def test_a_shuffle_is_freedman_and_lanes():
    random = np.random.default_rng(3)
    means, age, shuffle = random.standard_normal((N, 5)), random.normal(TWO), random.permutation(N)
    criterion = rule("t").criterion(means, target(TWO, {"age": age}))
    nuisance = np.column_stack([np.ones(N), covariate_terms(age, 2)])
    fitted = nuisance @ np.linalg.lstsq(nuisance, means)[0]
    t = results("t", fitted + (means - fitted)[np.argsort(shuffle)], TWO, {"age": age})["statistic"]
    np.testing.assert_allclose(criterion.scores(shuffle[None])[0], t**2 / (t**2 + N - 5))


def n_false(test, adjust, confounded):
    count = 0
    for seed in range(200):
        random = np.random.default_rng(seed)
        age, cells = random.normal(1.5 * TWO), random.standard_normal((N, 64))
        means = TREE.pool(cells + confounded * age[:, None]) / TREE.n_voxels
        means[random.integers(N), random.integers(73, size=3)] = np.nan
        design = target(TWO, {"age": age} if adjust else None)
        count += len(partition(TREE, means, design, rule(test, seed=seed), in_fold=True).cuboids) > 0
    return count


@pytest.mark.parametrize("confounded", [False, True])
@pytest.mark.parametrize("test", ["t", "ranksum", "chi2", "fisher"])
def test_noise_gives_a_region_in_at_most_one_study_in_twenty(test, confounded):
    assert n_false(test, confounded, confounded) <= stats.binom.ppf(0.995, 200, 0.05)


def test_the_confound_is_found_when_it_is_not_adjusted_for():
    assert n_false("t", adjust=False, confounded=True) > 100


def test_stopping_early_changes_no_decision():
    sizes = set()
    for seed in range(40):
        means = np.random.default_rng(seed).standard_normal((N, 73))
        means[:, 20] += 1.5 * TWO
        full, early = (partition(TREE, means, target(TWO), rule("t"), in_fold=fold).cuboids for fold in (False, True))
        assert full.tolist() == early.tolist()
        sizes.add(len(full))
    assert {0, 1} <= sizes
