import copy

import joblib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from pgmpy_brain import simulate
from pgmpy_brain.discovery.leaf.posterior import grown_posterior, set_posterior
from pgmpy_brain.imaging import RegionStates
from tests.oracles import lesion_like_loads


def answers(model):
    region = min(model.regions_)
    cutting = {"states": RegionStates()} if model.covariates else {}
    return [
        model.stability(n_resamples=150).patterns.sort_values(["function", "regions"], ignore_index=True),
        model.cross_prediction(4, **cutting).sort_values(["function", "blanket_of"], ignore_index=True),
        model.query_interval("Fa", {region: 1}, n_draws=30),
    ]


def assert_same_answers(first, second):
    for one, other in zip(first, second, strict=True):
        assert_frame_equal(one, other, rtol=1e-9)


@pytest.fixture(scope="module")
def models(fit, loads):
    discrete = fit(simulate.study("c", n_subjects=60, seed=1).table, region_graph=True)
    return [discrete, fit(loads.head(60), covariates=["age"])]


def test_order_and_n_jobs_do_not_matter(fit, models):
    for model in models:
        shuffled = model.table_.sample(frac=1, random_state=0).iloc[:, ::-1]
        other = fit(shuffled, ["Fb", "Fa"], covariates=model.covariates, region_graph=model.region_graph, n_jobs=2)
        assert_same_answers(answers(model), answers(other))


def test_the_seed_does_matter(models):
    other = copy.copy(models[0]).set_params(seed=1)
    assert not answers(models[0])[0].equals(answers(other)[0])


def test_a_dask_cluster_gives_the_same_answers(models):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        for model in models:
            with joblib.parallel_config(backend="dask"):
                remote = answers(copy.copy(model).set_params(n_jobs=None))
            assert_same_answers(answers(model), remote)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 10


def test_sets_that_are_grown_in_a_large_atlas_give_the_posterior_of_them_all(fit):
    rng = np.random.default_rng(0)
    table = lesion_like_loads(rng, 400, 180)
    table["F"] = 5 * table[["R10", "R60", "R100"]].sum(axis=1) + rng.normal(size=400)
    leaf = fit(table, ["F"], max_indegree=3).leaf("F")
    grown, whole = grown_posterior(leaf, 3), set_posterior(leaf, 3, 0)
    assert len(grown.sets[3]) < len(whole.sets[3]) / 10
    assert grown.inclusion == pytest.approx(whole.inclusion, abs=0.01)
