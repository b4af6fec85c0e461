import numpy as np
import pytest

from pgmpy_brain import BrainBehaviorModel, InputError, simulate
from pgmpy_brain.network.files import write_network

TABLE = simulate.study("a").table.rename(columns={"R1": 1, "R2": 20})


def test_numbered_regions_beside_named_functions_are_saved(tmp_path):
    model = BrainBehaviorModel(["Fa", "Fb"]).fit(TABLE)
    model.save(tmp_path)
    network = type(model.network_).load(str(tmp_path / "network.xmlbif"), "xmlbif")
    assert network.get_parents("Fb") == ["20"]
    np.testing.assert_allclose(network.get_cpds("Fb").values, model.network_.get_cpds("Fb").values)
    assert BrainBehaviorModel.load(tmp_path).markov_blankets_ == {"Fa": {1}, "Fb": {20}}


def test_a_gaussian_network_with_numbered_regions_reloads(tmp_path):
    table = TABLE + np.random.default_rng(0).normal(0, 0.1, TABLE.shape)
    network = BrainBehaviorModel(["Fa", "Fb"]).fit(table).network_
    write_network(network, tmp_path)
    loaded = type(network).load(str(tmp_path / "network.json"))
    assert loaded.check_model()
    np.testing.assert_allclose(loaded.get_cpds("Fb").beta, network.get_cpds("Fb").beta)


def test_names_that_would_merge_are_refused(tmp_path):
    model = BrainBehaviorModel(["Fa", "1"], region_graph=False).fit(TABLE.rename(columns={"Fb": "1"}))
    with pytest.raises(InputError, match="both be saved as '1'"):
        write_network(model.network_, tmp_path)
