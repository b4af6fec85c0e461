"""Models that users saved in format 1 must keep opening.

The files in format_1/ hold simulated data. They and the answers below came from the first code to write that format.
Never write them again: if a test here fails, mend the reader.
"""

from pathlib import Path

import pytest
from pytest import approx

from pgmpy_brain import BrainBehaviorModel

SAVED = Path(__file__).parent / "format_1"
LEFT = "<b> left, é"


def test_a_discrete_model_gives_its_recorded_answers():
    model = BrainBehaviorModel.load(SAVED / "discrete")
    assert (model.n_subjects_, model.left_out_, model.table_.index[4]) == (119, ["007"], "004")
    assert model.table_[LEFT].cat.categories.tolist() == ["spared", "hit"]
    assert set(model.expert_knowledge.forbidden_edges) == {("R2", "Fa")}
    assert model.markov_blankets_ == {"Fa": {"R1", LEFT}, "=Fb": {"R2", 4, LEFT}}
    assert model.inclusion_["=Fb"].to_dict() == approx(
        {"R1": 0.156133, "R2": 0.964385, 4: 0.488654, LEFT: 0.998388}, abs=1e-6
    )
    assert model.edge_probabilities_.at[4, "R2"] == approx(0.716898, abs=1e-6)
    assert (model.diagnostics_.converged, model.diagnostics_.n_moves) == (True, 3510)
    assert model.network_.check_model()
    assert model.query("Fa", {"R1": True}).get_value(Fa="non, ça va") == approx(0.10719696969696971)
    # To Monte Carlo error, since another numpy may draw other numbers from the same seed.
    interval = model.query_interval("Fa", {"R1": True}).loc["=1"]
    assert interval.to_dict() == approx({"mean": 0.891, "low": 0.782, "high": 0.965, "n_subjects": 42}, abs=0.02)


def test_a_continuous_model_gives_its_recorded_answers():
    model = BrainBehaviorModel.load(SAVED / "continuous")
    assert model.markov_blankets_ == {"naming score": {"Área 44"}}
    assert (model.covariates, model.higher_is_better) == (["age"], {"naming score": False})
    assert model.inclusion_["naming score"].to_dict() == approx(
        {"Área 44": 1, "B/C": 0.144166, "@D": 0.137646}, abs=1e-6
    )
    assert model.effects_.loc[0, ["effect", "effect_low"]].tolist() == approx([2.146415349536105, 1.7120553914979062])
    assert set(model.causal_graph_.edges) == {("Área 44", "naming score"), ("B/C", "Área 44"), ("age", "naming score")}
    assert model.network_.get_cpds("naming score").beta == approx([0.174274621726, 2.146415349536, 1.097840116248])
    # Predictions average over blankets and follow a curve in age, so they are only near those of the saved network.
    line = model.table_[["Área 44", "age"]] @ [2.146415349536, 1.097840116248] + 0.174274621726
    assert (model.predict(model.table_)["naming score"] - line).abs().median() < 0.1 * line.std()


@pytest.mark.parametrize("kind", ["discrete", "continuous"])
def test_a_model_loads_whole_and_can_be_saved_again(kind, tmp_path):
    model = BrainBehaviorModel.load(SAVED / kind)
    refitted = BrainBehaviorModel(**{**model.get_params(deep=False), "region_graph": False}).fit(model.table_)
    assert vars(model).keys() == vars(refitted).keys()
    model.save(tmp_path)
    assert BrainBehaviorModel.load(tmp_path).summary() == model.summary()
