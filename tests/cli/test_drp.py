import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pgmpy_brain.cli import main
from pgmpy_brain.simulate.maps import activation_maps


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("drp"), activation_maps(20, 20, effect=3, resolution=8)
    (folder / "maps").mkdir()
    for subject, image in study.maps.items():
        image.to_filename(folder / "maps" / f"{subject}_con.nii")
    nib.concat_images(list(study.maps.values())).to_filename(folder / "all.nii")
    study.sphere.to_filename(folder / "atlas.nii")
    random = np.random.default_rng(0)
    table = study.groups.to_frame().assign(age=random.normal(70, 5, 40).round(1), coin=random.permutation(40) % 2)
    table.to_csv(folder / "no_ids.csv", index=False)
    table.loc["sub-05", "age"] = np.nan
    table.sample(frac=1, random_state=0).to_csv(folder / "groups.csv")
    return folder


def run(folder, out, *options, table="groups.csv", maps="maps"):
    arguments = ["drp", folder / maps, "--behavior", folder / table, "--out", out, *options]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def results(out):
    return json.loads((out / "results.json").read_text())


def test_maps_and_groups_give_regions_labels_and_accuracy(folder, tmp_path):
    done = run(folder, tmp_path, "--function", "group", "--covariate", "age", "--atlas", folder / "atlas.nii")
    assert done.exit_code == 0 and "accuracy" in done.output and "sub-05" in done.output
    assert "in the group 'patient' minus that in 'control'" in done.output
    regions, labels = pd.read_csv(tmp_path / "regions.tsv", sep="\t"), nib.load(tmp_path / "labels.nii.gz").get_fdata()
    assert regions["n_voxels"].tolist() == [(labels == label).sum() for label in regions["label"]]
    assert regions["anatomy"][0] == 1 and regions["effect"][0] > 0
    assert results(tmp_path)["n_subjects"] == 39 and results(tmp_path)["cross_validation"]["accuracy"] > 0.8
    page, sites = (tmp_path / "report.html").read_text(encoding="utf-8"), pd.read_csv(tmp_path / "extent.tsv", sep="\t")
    assert "cuboid_1" in page and f"Site 1: peak at ({sites['peak_x'][0]:.0f}, " in page
    extent, sphere = (nib.load(path).get_fdata() == 1 for path in (tmp_path / "extent.nii.gz", folder / "atlas.nii"))
    assert (extent & sphere).sum() / (extent | sphere).sum() > 0.5 and results(tmp_path)["extent"][0]["anatomy"] == "1"
    assert (sites["n_voxels"][1:] < sphere.sum()).all()  # A cuboid that passed by chance does not spread.


@pytest.mark.parametrize("function", ["coin", "age"])
def test_finding_nothing_is_a_success(folder, tmp_path, function):
    done = run(folder, tmp_path, "--function", function)
    assert done.exit_code == 0 and "No region" in done.output and results(tmp_path)["regions"] == []


@pytest.mark.parametrize(("maps", "options"), [("maps", ["--in-order"]), ("all.nii", ["--in-order"])])
def test_rows_in_the_order_of_the_maps(folder, tmp_path, maps, options):
    options = [*options, "--function", "Ill=group==patient", "--where", "age>64", "--no-accuracy"]
    done = run(folder, tmp_path, *options, table="no_ids.csv", maps=maps)
    assert done.exit_code == 0 and "order of the table's rows" in done.output
    assert results(tmp_path)["regions"][0]["effect"] > 0 and results(tmp_path)["n_subjects"] < 40


def test_a_4d_file_is_not_joined_by_position_unasked(folder, tmp_path):
    done = run(folder, tmp_path, "--function", "group", maps="all.nii")
    assert done.exit_code and "--in-order" in done.output
    done = run(
        folder, tmp_path, "--function", "group", "--in-order", "--no-accuracy", table="no_ids.csv", maps="all.nii"
    )
    assert done.exit_code == 0 and "Warning" not in done.output


def test_the_report_repeats_a_warning(folder, tmp_path):
    done = run(folder, tmp_path, "--function", "group", "--where", "age>74", "--no-accuracy")
    assert "too few ways" in done.output and "too few ways" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_network_of_two_functions(folder, tmp_path):
    assert run(folder, tmp_path, "--function", "group", "--function", "coin", "--network").exit_code == 0
    blankets = results(tmp_path)["markov_blankets"]
    assert blankets["group"] and not blankets["coin"] and results(tmp_path)["n_subjects"] == 20
    assert {"inclusion_group.nii.gz", "regions.tsv", "report.html"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("function", ["group", "coin"])
def test_the_report_of_a_network_repeats_a_warning(folder, tmp_path, function):
    options = ["--where", "age>64", "--network", "--no-region-graph", "--damage", "low", "--alpha", "0.00001"]
    assert run(folder, tmp_path, "--function", function, *options).exit_code == 0
    assert results(tmp_path)["settings"]["damage"] == "low"
    assert "left to confirm" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "table", "message"),
    [
        ([], "no_ids.csv", "--in-order"),
        (["--function", "coin"], "groups.csv", "--network"),
        (["--max-depth", "12"], "groups.csv", "max_depth"),
        (["--background", "nowhere.nii"], "groups.csv", "nowhere.nii"),
        (["--damage", "low"], "groups.csv", "only with --network"),
        (["--network", "--folds", "3"], "groups.csv", "--folds"),
    ],
)
def test_a_mistake_is_one_line(folder, tmp_path, options, table, message):
    done = run(folder, tmp_path, "--function", "group", *options, table=table)
    assert done.exit_code and message in done.output and len(done.output.strip().splitlines()) == 1
