import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import DRP
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.studies.drp_network import drp_network

QUICK = {"region_graph": False, "n_jobs": 1}
FUNCTIONS = pd.DataFrame({"Fa": np.arange(80) % 2, "Fb": np.arange(80) // 40}, [f"s{n:02d}" for n in range(80)])
PLACES = {"Fa": np.s_[:2, :2, :2], "Fb": np.s_[6:, 6:, 4:6]}


def maps_of(effect, seed=0):
    volumes = np.random.default_rng(seed).standard_normal((80, 8, 8, 8))
    for name, place in PLACES.items():
        volumes[:, *place] += effect * FUNCTIONS[name].to_numpy()[:, None, None, None]
    return {name: nib.Nifti1Image(volume, np.eye(4)) for name, volume in zip(FUNCTIONS.index, volumes, strict=True)}


def test_each_function_gets_its_own_place_from_subjects_who_did_not_choose_it():
    maps = maps_of(2)
    found = drp_network(maps, FUNCTIONS, **QUICK)
    assert sorted(found.discovery + found.confirmation) == list(maps)
    assert list(found.model.table_.index) == found.confirmation
    assert (FUNCTIONS.loc[found.discovery].value_counts() == 10).all()
    for name, other in (("Fa", "Fb"), ("Fb", "Fa")):
        inclusion = found.inclusion_image(name).get_fdata()
        assert found.markov_blankets[name] and inclusion[PLACES[name]].min() > 0.9 > inclusion[PLACES[other]].max()
    labels = found.atlas.image.get_fdata()
    for region, row in found.regions.iterrows():
        assert found.means.loc["s07", region] == pytest.approx(maps["s07"].get_fdata()[labels == row["label"]].mean())
        assert row["n_voxels"] == (labels == row["label"]).sum()
    assert found.plot().axes
    assert all(f"{region} is at (" in repr(found) for region in found.markov_blankets["Fa"])

    again = drp_network(dict(reversed(maps.items())), FUNCTIONS[["Fb", "Fa"]], **QUICK)
    assert set(again.discovery) == set(found.discovery)
    for name in FUNCTIONS:
        np.testing.assert_allclose(again.inclusion_image(name).get_fdata(), found.inclusion_image(name).get_fdata())


def test_noise_gives_no_blanket_though_the_subjects_who_chose_the_cuboids_would():
    drp, honest, circular = DRP(correction=None, alpha=0.01, n_jobs=1), 0, 0
    cells = drp.read(maps_of(0))
    for seed in range(40):
        groups = np.random.default_rng(seed).permutation(80) % 2
        found = drp_network(cells, groups, drp=drp, threshold=None, seed=seed, **QUICK)
        honest += any(found.markov_blankets.values())
        if seed < 8:
            table = found.means.assign(F=groups).loc[found.discovery]
            circular += bool(BrainBehaviorModel(["F"], **QUICK).fit(table).markov_blankets_["F"])
    assert honest <= stats.binom.ppf(0.995, 40, 0.025) and circular >= 6


def test_no_candidate_is_a_result(tmp_path):
    found = drp_network(maps_of(0), FUNCTIONS, drp=DRP(alpha=0.002), out=tmp_path)
    assert found.model is None and "No region" in repr(found) and not found.inclusion_image("Fa").get_fdata().any()
    assert json.loads((tmp_path / "results.json").read_text())["markov_blankets"] == {"Fa": [], "Fb": []}


def test_a_score_with_a_covariate():
    random = np.random.default_rng(0)
    score = (FUNCTIONS["Fa"] + random.normal(0, 0.2, 80)).rename("score")
    found = drp_network(maps_of(2), score, pd.Series(random.normal(70, 5, 80), score.index, name="age"), **QUICK)
    assert found.model.posteriors_["score"].covariates == ("age",) and found.markov_blankets["score"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"discovery": 1}, "discovery"), ({"discovery": 0.03}, "discovery subjects"), ({"priors": "fair"}, "'prior'")],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        drp_network(maps_of(0), FUNCTIONS, **options)


def test_a_warning_points_at_the_caller():
    with pytest.warns(BrainWarning, match="left to confirm") as caught:
        drp_network(maps_of(0), FUNCTIONS, drp=DRP(alpha=0.002), discovery=0.8, **QUICK)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("threshold", ["median", None])
def test_a_loss_of_signal_is_not_called_helpful_damage(threshold):
    groups = FUNCTIONS["Fa"].map({0: "control", 1: "patient"})
    unsaid, said = (
        drp_network(maps_of(-2), groups, threshold=threshold, **QUICK, **given) for given in ({}, {"damage": "high"})
    )
    assert unsaid.markov_blankets["Fa"] and not unsaid.model.posteriors_["Fa"].effects["better_with_damage"].any()
    assert "better outcome" in repr(said)
