"""A result in Python and from the command: its folder, what that gives away, and its predictions."""

import base64
import re
import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import pgmpy_brain as pb
from pgmpy_brain.cli import main
from pgmpy_brain.imaging.images import as_image
from pgmpy_brain.results.account import Account
from pgmpy_brain.simulate.maps import activation_maps
from pgmpy_brain.studies import checks, lesions
from pgmpy_brain.studies.design import Design, chosen

pytestmark = pytest.mark.filterwarnings("ignore::pgmpy_brain.exceptions.BrainWarning")
N = 50
IDS = [f"Zq{number}" for number in range(N)]
LABELS = np.repeat([1, 2, 3], 100).reshape(3, 10, 10).astype(np.uint8)
AFFINE = np.diag([4.0, 4, 4, 1]) - np.eye(4, k=3) * 2
WHERE = ["hiv==negative", "participant_id!=Zq7", "surname!=Zq8son"]
LESIONS = "masks --atlas atlas.nii.gz --labels atlas.txt --behavior scores.csv --function naming"


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module", autouse=True)
def _few_resamples():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checks, "_N_RESAMPLES", (10,))
        yield


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Naming follows the left insula and old age. One mask is empty, and one has no row."""
    folder, rng = tmp_path_factory.mktemp("my study"), np.random.default_rng(0)
    counts = rng.integers(0, 100, (N, 3)) * (np.arange(N) != 20)[:, None]
    as_image(LABELS, AFFINE).to_filename(folder / "atlas.nii.gz")
    (folder / "atlas.txt").write_text("1 Insula_L\n2 Insula_R\n3 Thalamus\n")
    (folder / "masks").mkdir()
    for subject, own in zip([*IDS, "Zq99"], [*counts, counts[0]], strict=True):
        mask = (np.arange(100) < own[:, None]).reshape(LABELS.shape)
        as_image(mask, AFFINE).to_filename(folder / f"masks/{subject}_lesion.nii.gz")
    table = pd.DataFrame({"age": rng.integers(50, 90, N)}, pd.Index(IDS, name="participant_id"))
    table["naming"] = (70 - counts[:, 0] / 2 - 10 * (table["age"] >= 70) + rng.normal(0, 1, N)).round(1)
    table["hiv"], table["surname"] = ["positive"] * 3 + ["negative"] * (N - 3), table.index + "son"
    table.to_csv(folder / "scores.csv")
    return folder


def analysed(home, **options):
    inputs = {"behavior": home / "scores.csv", "atlas": home / "atlas.nii.gz", "labels": home / "atlas.txt"}
    return pb.analyze_lesions(home / "masks", functions="naming", covariates="Old=age>=70", **inputs, **options)


@pytest.fixture(scope="module")
def saved(home):
    analysed(home, where=WHERE).save(home / "saved")
    return home / "saved"


def test_the_command_writes_the_same_files(home, saved, tmp_path):
    options = ["--covariate=Old=age>=70", *(f"--where={text}" for text in WHERE)]
    with chdir(home):
        assert not command("lesions", *LESIONS.split(), *options, "--out", tmp_path).exit_code
    theirs, ours = files(tmp_path), files(saved)
    # A warning about a mask has its path as it was given.
    assert {name for name in theirs | ours if theirs.get(name) != ours.get(name)} <= {
        "private_warnings.tsv",
        "study.json",
        ".pgmpy-brain-files.json",
    }


def test_what_is_passed_on_has_no_id_and_no_path(home, saved):
    for name in ("report.html", "results.json"):
        text = (saved / name).read_text(encoding="utf-8")
        figures = "".join(base64.b64decode(found).decode() for found in re.findall('xml;base64,([^"]+)', text))
        assert not re.search(f"Zq|{home.name}|_lesion\\b", re.sub('base64,[^"]+', "", text + figures))
        assert "masks are empty" in text and "hiv==negative" in text and "a condition on participant_id" in text
    subjects = pd.read_csv(saved / "private_subjects.tsv", sep="\t").groupby("status")["subject"].agg(list)
    assert subjects["does not meet hiv==negative"] == IDS[:3] and len(subjects["analysed"]) == N - 5
    assert "Zq20_lesion" in (saved / "private_warnings.tsv").read_text()


@pytest.mark.parametrize("rule", ["participant_id==Zq7", "surname!=Zq8son"])
def test_a_variable_that_singles_out_a_subject_keeps_the_id_private(home, rule):
    account, design = Account(), Design(["naming", "age==60"], [f"Flagged={rule}"])
    account.sources = vars(design).copy()
    subjects = design.read(home / "scores.csv", account)
    assert chosen(subjects, design, account)[0]["Flagged"].value_counts().min() == 1
    assert "Zq" not in str(account.shareable()) and "age==60" in str(account.shareable())
    with pytest.raises(pb.InputError, match="Give it a name"):
        chosen(subjects, Design(["naming"], [rule]), account)


def test_sessions_taken_in_order_are_refused(tmp_path):
    for name in ("sub-1_ses-a", "sub-1_ses-b", "sub-2_ses-a"):
        as_image(LABELS == 1, AFFINE).to_filename(tmp_path / f"{name}.nii")
    with pytest.raises(pb.InputError, match="sub-1 has several sessions"):
        pb.analyze_lesions(tmp_path, pd.DataFrame({"naming": [3.5, 4, 9]}), "naming", in_order=True)


@pytest.mark.parametrize("load", [pb.load, pb.BrainBehaviorModel.load])
def test_saving_again_loses_nothing(saved, tmp_path, load):
    folder = shutil.copytree(saved, tmp_path / "first")
    loaded = load(folder)
    loaded.save(folder)
    assert files(folder) == files(saved)
    shutil.rmtree(folder)
    loaded.save(tmp_path / "second")
    assert files(tmp_path / "second") == files(saved)


def test_a_copy_without_hidden_files_is_whole(saved, tmp_path):
    pb.load(shutil.copytree(saved, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))).save(tmp_path / "again")
    assert files(tmp_path / "again") == files(saved)


def test_a_model_that_is_fitted_anew_saves_its_new_results(saved, tmp_path):
    model = pb.BrainBehaviorModel.load(saved)
    model.fit(model.table_.head(30)).save(tmp_path)
    assert pb.load(tmp_path).model.n_subjects_ == 30 and "loads.tsv" not in files(tmp_path)


@pytest.mark.parametrize("name", ["loads.tsv", "findings.tsv", "figure_5.png"])
def test_a_folder_is_refused_before_any_mask_is_read(home, tmp_path, monkeypatch, name):
    monkeypatch.setattr(lesions, "measure", lambda *_: pytest.fail("The masks were read."))
    (tmp_path / name).write_text("mine")
    with chdir(home):
        assert f"{name} is not from" in command("lesions", *LESIONS.split(), "--out", tmp_path).output
        assert "--behavior is given twice" in command("lesions", *LESIONS.split(), "--behavior", "atlas.txt").output
    assert files(tmp_path) == {name: b"mine"}


def test_a_table_that_we_wrote_stays_when_it_is_the_input(saved, tmp_path):
    folder = shutil.copytree(saved, tmp_path / "out")
    pb.analyze_table(folder / "loads.tsv", "Thalamus").save(folder)
    assert files(folder)["loads.tsv"] == files(saved)["loads.tsv"] and "states.tsv" not in files(folder)


def test_the_folder_alone_predicts_from_new_masks(saved, tmp_path):
    for subject, count in {"n1": 10, "n2": 80, "n3": 80}.items():
        mask = (np.arange(100) < np.array([count, 50, 50])[:, None]).reshape(LABELS.shape)
        as_image(mask, AFFINE).to_filename(tmp_path / f"{subject}_lesion.nii.gz")
    (tmp_path / "new.csv").write_text("ID,age\nn3,85\nn1,60\nn2,60\n")
    folder = shutil.copytree(saved, tmp_path / "results")
    assert "--behavior" in command("predict", folder, tmp_path, "--out", folder).output
    assert not command("predict", folder, tmp_path, "--behavior", tmp_path / "new.csv", "--out", folder).exit_code
    predicted = pd.read_csv(folder / "predictions.tsv", sep="\t", index_col=0)
    assert predicted["naming"].to_dict() == pytest.approx({"n1": 65, "n2": 30, "n3": 20}, abs=3)
    assert files(saved).keys() < files(folder).keys()


def assert_predicts_as_its_own_table(result, folder, *inputs):
    """New subjects who are the study's own must reach the model as those did, also by way of the folder."""
    result.save(folder)
    loaded, expected = pb.load(folder), result.model.predict(result.model.table_)
    assert any(result.model.markov_blankets_.values()) and loaded.summary() == result.summary()
    predicted = loaded.predict(*inputs)
    shared = predicted.index.intersection(expected.index)
    assert len(shared) >= 3
    assert_frame_equal(predicted.loc[shared, expected.columns], expected.loc[shared], check_names=False)


def test_sides_and_thresholds_carry_over(home, tmp_path):
    inputs = {"behavior": home / "scores.csv", "atlas": home / "atlas.nii.gz", "labels": home / "atlas.txt"}
    result = pb.analyze_lesions(home / "masks", functions="naming", merge_sides=True, threshold="median", **inputs)
    masks = sorted((home / "masks").glob("Zq1?_*"))
    assert_predicts_as_its_own_table(result, tmp_path, masks, home / "scores.csv")


@pytest.mark.parametrize("method", ["ratio", "residual"])
def test_head_size_is_corrected_as_in_the_study(tmp_path, method):
    rng = np.random.default_rng(0)
    names = ["Left-Hippocampus", "Right-Hippocampus", "Brain-Stem"]
    table = pd.DataFrame(rng.normal(3000, 300, (N, 3)), IDS, names).assign(eTIV=rng.normal(1.5e6, 1e5, N))
    table["memory"] = table[names[:2]].sum(axis=1) / 100 + rng.normal(0, 1, N)
    table[names] = table[names].mul(table["eTIV"] / 1.5e6, axis=0)
    result = pb.analyze_volumes(table, functions="memory", icv_method=method)
    assert_predicts_as_its_own_table(result, tmp_path, table.nlargest(3, "eTIV").drop(columns="memory"))
    with pytest.raises(pb.InputError, match="study's unit"):
        result.predict(table.assign(eTIV=table["eTIV"] / 1000))


def test_one_new_subject_is_read_with_the_studys_states_and_codes(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"insula": rng.random(N), "sex": ["F", "M"] * (N // 2), "years": rng.integers(8, 20, N)})
    table["score"] = 20 * table["insula"] + 10 * (table["sex"] == "M") + rng.normal(0, 1, N)
    pb.analyze_table(table, "score", ["Male=sex==M", "years"], missing=["years=13", "score=99"]).save(tmp_path)
    result, new = pb.load(tmp_path), pd.DataFrame({"insula": [0.5], "sex": ["F"], "years": [12]})
    assert result.predict(new)["score"].tolist() == pytest.approx([10], abs=2)
    assert result.predict(new.assign(years=13))["score"].isna().all()
    with pytest.raises(pb.InputError, match="'male'"):
        result.predict(new.assign(sex="male"))


def test_new_maps_are_read_as_the_studys_were(tmp_path):
    study = activation_maps(20, 20, effect=3, resolution=8)
    result = pb.analyze_maps(study.maps, study.groups.to_frame(), "group", network=True, smoothing_fwhm=8)
    assert_predicts_as_its_own_table(result, tmp_path, study.maps)
