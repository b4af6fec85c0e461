import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pgmpy_brain as pb
from pgmpy_brain import simulate
from pgmpy_brain.cli import main
from pgmpy_brain.imaging import Tracts, disconnection, lesion_loads

N, BUNDLES, QUICK = 150, simulate.bundles(40), {"region_graph": False, "n_jobs": 1}


@pytest.fixture(scope="module")
def masks():
    return simulate.strokes(N, resolution=8).masks


@pytest.fixture(scope="module")
def atlas():
    return simulate.parcellation(12, resolution=8)


def planted(load):
    scores = load / load.std() + np.random.default_rng(1).normal(0, 0.7, N)
    return scores.rename_axis("participant_id").to_frame("deficit")


@pytest.fixture(scope="module")
def scores(masks):
    return planted(disconnection(masks, BUNDLES)["arcuate"])


def test_the_command_lays_a_deficit_on_its_tract_and_predicts_without_the_files(masks, atlas, scores, tmp_path):
    for folder in ("masks", "tracts"):
        (tmp_path / folder).mkdir()
    for name, mask in masks.items():
        mask.to_filename(tmp_path / f"masks/{name}.nii")
    for name, lines in BUNDLES.items():
        tractogram = nib.streamlines.Tractogram(lines, affine_to_rasmm=np.eye(4))
        nib.streamlines.save(tractogram, tmp_path / f"tracts/{name}.tck")
    atlas.image.to_filename(tmp_path / "atlas.nii")
    scores.to_csv(tmp_path / "scores.csv")
    files = {"--atlas": "atlas.nii", "--tracts": "tracts", "--behavior": "scores.csv", "--out": "out"}
    options = [f"{option}={tmp_path / name}" for option, name in files.items()]
    done = CliRunner().invoke(
        main, ["lesions", f"{tmp_path}/masks", "--function=deficit", "--no-region-graph", *options]
    )
    assert "arcuate is a white-matter tract" in done.output
    page, results = ((tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.html", "results.json"))
    assert (
        json.loads(results)["markov_blankets"] == json.loads(results)["tracts"]["reported"] == {"deficit": ["arcuate"]}
    )
    assert pd.read_csv(tmp_path / "out/findings.tsv", sep="\t")["kind"].tolist() == ["tract"]
    assert "fibres" not in page and str(tmp_path) not in page + results
    shutil.rmtree(tmp_path / "tracts")
    loaded = pb.load(tmp_path / "out")
    assert loaded.predict(tmp_path / "masks")["deficit"].corr(scores["deficit"]) > 0.75
    painted = loaded.images["inclusion_deficit"]
    on_course = nib.affines.apply_affine(np.linalg.inv(painted.affine), (-36, -42, 26)).round().astype(int)
    assert painted.get_fdata()[*on_course] > 0.9


def test_a_deficit_from_a_region_is_not_laid_on_a_tract(masks, atlas):
    loads = lesion_loads(masks, atlas)
    region = loads.std().idxmax()
    result = pb.analyze_lesions(masks, planted(loads[region]), "deficit", atlas=atlas, tracts=BUNDLES, **QUICK)
    assert result.model.markov_blankets_ == {"deficit": {region}} and not result.tables["tracts"]["reported"].any()


def test_every_report_on_lesions_without_tracts_says_once_that_a_region_may_stand_for_fibres(masks, atlas, tmp_path):
    loads = lesion_loads(masks, atlas)
    scores = planted(loads[loads.std().idxmax()])
    thickness = loads.iloc[:, :3] + np.random.default_rng(0).normal(3, 1, (N, 3))
    for count, result in [
        (1, pb.analyze_lesions(masks, scores, "deficit", atlas=atlas, threshold=0.1, **QUICK)),
        (1, pb.analyze_table(loads.join(scores), "deficit", **QUICK)),
        (0, pb.analyze_table(thickness.join(scores), "deficit", **QUICK)),
    ]:
        result.save(tmp_path)
        assert (tmp_path / "report.html").read_text(encoding="utf-8").count("fibres that pass it") == count


def test_tracts_alone_report_twins_as_a_group(masks, scores):
    twins = BUNDLES | {"twin": BUNDLES["arcuate"][1:]}
    result = pb.analyze_lesions(masks, scores, "deficit", tracts=twins, **QUICK)
    [(group, together)] = result.model.posteriors_["deficit"].groups.itertuples(index=False)
    assert set(group) == {"arcuate", "twin"} and together > 0.95 and "loads" not in result.tables
    assert result.predict(masks)["deficit"].corr(scores["deficit"]) > 0.75


def test_the_map_takes_tracts_as_candidates(masks, scores):
    found = pb.LesionMap(tracts=BUNDLES, n_jobs=1).fit(masks, scores["deficit"])
    assert found.tract_probabilities_["arcuate"] > 0.9 > 0.3 > found.tract_probabilities_.drop("arcuate").max()
    assert "the tract arcuate" in found.summary() and found.regions_["probability"].iloc[0] > 0.9
    crossed, sites = next(Tracts.load(BUNDLES).densities(found.label_image_)) > 0, found.label_image_.get_fdata() > 0
    assert 2 * (crossed & sites).sum() / (crossed.sum() + sites.sum()) > 0.7
    assert found.predict(masks).corr(scores["deficit"]) > 0.75


def test_a_bundle_may_not_share_a_regions_name_or_lie_on_the_wrong_side(masks, atlas, scores):
    with pytest.raises(pb.InputError, match="both a region and a bundle"):
        pb.analyze_lesions(masks, scores, "deficit", atlas=atlas, tracts={"R1": BUNDLES["arcuate"]})
    mirrored = {"arcuate_R": BUNDLES["arcuate"], "arcuate_L": [line * [-1, 1, 1] for line in BUNDLES["arcuate"]]}
    with pytest.raises(pb.InputError, match="named left lie on the right"):
        pb.analyze_lesions(masks, scores, "deficit", tracts=mirrored)
