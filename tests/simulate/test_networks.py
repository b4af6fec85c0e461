import pytest

from pgmpy_brain import simulate


def test_subjects_follow_the_stated_risks():
    table = simulate.study("c", 40_000).table
    assert table["R1"].mean() == pytest.approx(0.4, abs=0.01)
    assert table.groupby(table["R3"] + table["R4"])["R5"].mean().tolist() == pytest.approx([0.2, 0.5, 0.8], abs=0.02)
    risks = table.groupby(table["R1"] + table["R5"])["Fa"].mean()
    assert risks.tolist() == pytest.approx([0.1, 0.775, 0.94375], abs=0.02)


@pytest.mark.parametrize(("name", "n_parents"), [("d", 2), ("e", 3), ("null", 0)])
def test_small_worlds_are_new_for_each_seed(name, n_parents):
    study = simulate.study(name)
    assert study.network.check_model()
    assert len(study.network.edges) == 96 + 2 * n_parents
    assert len(study.blankets["Fa"] | study.blankets["Fb"]) == 2 * n_parents
    assert set(simulate.network(name).edges) == set(study.network.edges) != set(simulate.network(name, seed=1).edges)


def test_dice_of_empty_blankets():
    assert simulate.dice({"Fa": set(), "Fb": set()}, {"Fa": set(), "Fb": {"R1"}}) == 0.5
