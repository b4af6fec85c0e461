import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pgmpy_brain as pb
from pgmpy_brain import simulate
from pgmpy_brain.cli import main
from pgmpy_brain.imaging import masks as reading


@pytest.fixture(scope="module")
def study():
    return simulate.strokes(90, 0.7, resolution=8)


def command(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)))
    assert done.exit_code == 0, done.output
    return done.output


def test_without_an_atlas_the_command_maps_saves_and_predicts(study, tmp_path):
    masks, table, out = tmp_path / "masks", tmp_path / "scores.csv", tmp_path / "out"
    masks.mkdir()
    for name, mask in study.masks.items():
        mask.to_filename(masks / f"{name}.nii.gz")
    study.scores.to_frame().assign(age=np.random.default_rng(0).normal(60, 9, 90)).to_csv(table)
    said = command("lesions", masks, "--behavior", table, "--function", "deficit", "--covariate", "age", "--out", out)
    assert "deficit: 1 site" in said
    peak = pd.read_csv(out / "sites.tsv", sep="\t").loc[0, ["peak_x", "peak_y", "peak_z"]].to_numpy(float)
    assert np.linalg.norm(peak - study.centre) < 14
    assert np.nanmax(nib.load(out / "probability_deficit.nii.gz").get_fdata()) > 0.8
    assert nib.load(out / "sites_deficit.nii.gz").get_fdata().max() == 1
    assert pd.read_csv(out / "map_prediction.tsv", sep="\t").at[0, "gain_low"] > 0
    page, results = ((out / name).read_text(encoding="utf-8") for name in ("report.html", "results.json"))
    assert "deficit is higher after damage to 1 site" in page and "Site 1 (" in page
    assert json.loads(results)["maps"]["deficit"]["p_value"] < 0.01
    assert page.count("fibres that pass it") == 1
    assert "sub-0" not in page + results and str(tmp_path) not in page + results

    command("predict", out, masks, "--behavior", table, "--out", tmp_path / "new")
    predicted = pd.read_csv(tmp_path / "new/predictions.tsv", sep="\t", index_col=0)
    assert list(predicted) == ["deficit", "deficit_low", "deficit_high"]
    assert predicted["deficit"].corr(study.scores) > 0.75
    with pytest.raises(pb.InputError, match="needs 'age'"):
        pb.load(out).predict(masks)
    with pytest.raises(pb.InputError, match="masks, not a table"):
        pb.load(out).predict(table)


def test_beside_an_atlas_sites_get_its_names_and_masks_are_read_once(study, monkeypatch):
    read, lesion_mask, atlas = [], reading.lesion_mask, simulate.parcellation(8, resolution=8)
    monkeypatch.setattr(reading, "lesion_mask", lambda image: read.append(1) or lesion_mask(image))
    table = study.scores.to_frame()
    result = pb.analyze_lesions(study.masks, table, "deficit", atlas=atlas, map=True, region_graph=False)
    assert len(read) == 90 and result.model is not None
    assert result.tables["sites"].at[0, "anatomy"] == atlas.regions_in(study.site).index[0]


@pytest.mark.parametrize("option", [{"threshold": 0.3}, {"prior": "fair"}, {"regions": "R1"}])
def test_an_option_for_regions_is_refused_without_an_atlas(study, option):
    with pytest.raises(pb.InputError, match="--atlas"):
        pb.analyze_lesions(study.masks, study.scores.to_frame(), "deficit", **option)
