"""Folders that the commands wrote in format 1, from simulated data. Never write them again: mend the reader."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from pgmpy_brain import BrainBehaviorModel, InputError, load
from pgmpy_brain.exceptions import BrainWarning

SAVED = Path(__file__).parent / "format_1"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("name", ["table", "lesions", "drp_network"])
def test_the_blankets_and_probabilities_are_those_that_were_written(name):
    model, written = load(SAVED / name).model, json.loads((SAVED / name / "results.json").read_bytes())
    assert {function: sorted(own) for function, own in model.markov_blankets_.items()} == written["markov_blankets"]
    assert all(model.markov_blankets_.values())
    for table, file in ((model.inclusion_, "inclusion.tsv"), (model.edge_probabilities_, "edge_probabilities.tsv")):
        expected = pd.read_csv(SAVED / name / file, sep="\t", index_col=0)
        pd.testing.assert_frame_equal(table, expected, check_names=False, check_index_type=False)


def test_cuboids_open_without_a_model():
    result = load(SAVED / "drp")
    assert result.model is None and result.tables["regions"]["n_voxels"].tolist() == [64]
    assert result.images["labels"].get_fdata().sum() == 64


@pytest.mark.parametrize(
    ("name", "read"),
    [*((name, load) for name in ("table", "lesions", "drp", "drp_network")), ("lesions", BrainBehaviorModel.load)],
)
def test_saving_again_loses_nothing(name, read, tmp_path):
    folder = shutil.copytree(SAVED / name, tmp_path / "first")
    for out in (folder, tmp_path / "second"):
        with pytest.warns(BrainWarning, match="list subjects"):
            read(folder).save(out)
        assert files(out) == files(SAVED / name)


def test_a_table_can_be_predicted_from_but_no_masks():
    result = load(SAVED / "lesions")
    new = pd.DataFrame({"Insula": [0.1, 0.8], "Putamen": 0.5, "Thalamus": 0.5, "Pons": 0.0, "age": 60})
    assert result.predict(new)["naming"].tolist() == pytest.approx([47.5, 30], abs=3)
    with pytest.raises(InputError, match="Give a table"):
        result.predict(SAVED / "drp/mask.nii.gz")
