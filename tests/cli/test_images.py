"""The commands that start from images or volumes."""

import json
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import create_autospec

import click
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from pgmpy_brain import read_table
from pgmpy_brain.cli import main
from pgmpy_brain.imaging import regional_volumes
from pgmpy_brain.imaging.images import as_image
from pgmpy_brain.report.sections import Section
from pgmpy_brain.studies import analysis, native, volume_files
from pgmpy_brain.studies.volume_columns import UNRECOGNISED

N = 60
IDS = [f"sub-{number}" for number in range(1, N + 1)]
LABELS = np.repeat([1, 2, 3, 4], 100).reshape(4, 10, 10).astype(np.uint8)


def run(out, *arguments):
    result = CliRunner().invoke(
        main, [*map(str, arguments), "--n-jobs", "1", "--out", str(out)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return json.loads((out / "results.json").read_text()), result.output


def refusal(out, *arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--out", str(out)], catch_exceptions=False)
    assert result.exit_code != 0
    assert not out.exists()
    return result.output.strip().splitlines()[-1]


@pytest.fixture
def planned(monkeypatch, tmp_path):
    """Run a command up to its analysis, and give its study and tables."""

    def plan(*arguments):
        seen = []

        def stop(study, parameters):
            seen.append((study, parameters))
            raise click.exceptions.Exit

        monkeypatch.setattr(analysis, "analyse", stop)
        result = CliRunner().invoke(
            main, [*map(str, arguments), "--out", str(tmp_path / "out")], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        [(study, parameters)] = seen
        tables = {f"{name}.tsv": table for part in study.parts for name, table in part.tables.items()}
        images = {name: image for part in study.parts for name, image in part.images.items()}
        sections = [section for part in study.parts for section in part.sections]
        fields = vars(study) | vars(study.account) | study.roles() | parameters | images
        return SimpleNamespace(**fields, table=study.table(), sections=sections), tables

    return plan


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The score follows Insula_L. Pons is only ever grazed."""
    folder, rng = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    counts = rng.integers(0, [100, 100, 100, 5], (N, 4))
    as_image(LABELS, np.eye(4)).to_filename(folder / "atlas.nii.gz")
    (folder / "atlas.txt").write_text("1 Insula_L\n2 Insula_R\n3 Thalamus\n4 Pons\n")
    for subject, own in zip([*IDS, "sub-99"], [*counts, counts[0]], strict=True):
        mask = (np.arange(100) < own[:, None]).reshape(LABELS.shape)
        as_image(mask, np.eye(4)).to_filename(folder / f"w{subject}_lesion.nii.gz")
    table = pd.DataFrame({"score": counts[:, 0] + rng.normal(0, 10, N)}, pd.Index(IDS, name="participant_id"))
    table.loc["sub-1"], table.loc["sub-98"] = np.nan, 1
    table.sample(frac=1, random_state=0).to_csv(folder / "scores.csv")
    files = [
        folder,
        "--atlas",
        folder / "atlas.nii.gz",
        "--labels",
        folder / "atlas.txt",
        "--behavior",
        folder / "scores.csv",
    ]
    return SimpleNamespace(files=files, folder=folder, counts=pd.DataFrame(counts, IDS)[1:])


@pytest.mark.parametrize(("options", "score"), [([], "logistic"), (["--threshold", "0.5"], "k2")])
def test_lesions(cohort, tmp_path, options, score):
    results, output = run(tmp_path, "lesions", *cohort.files, "--function", "Poor=score>=50", *options)
    assert (results["n_subjects"], results["markov_blankets"]) == (N - 1, {"Poor": ["Insula_L"]})
    for phrase in (score, "untestable: 'Pons'", "no image: 1 ('sub-98')", "wsub-99_lesion", "for Poor: 1 ('sub-1')"):
        assert phrase in output
    loads, states = (read_table(tmp_path / name).loc[IDS[1:]] for name in ("loads.tsv", "states.tsv"))
    assert np.allclose(loads, cohort.counts / 100)
    assert np.array_equal(states == "lesioned", cohort.counts >= (50 if options else 30))
    inclusion = read_table(tmp_path / "inclusion.tsv", 0)["Poor"]
    assert inclusion.isna().tolist() == [False, False, False, bool(options)]  # Only as a state is Pons constant.
    painted = nib.load(tmp_path / "inclusion_Poor.nii.gz").get_fdata()[:, 0, 0]
    np.testing.assert_allclose(painted, inclusion, atol=1e-6)


def test_lesion_volume_chooses_and_adjusts(cohort, planned):
    design = ["--function", "score", "--where", "lesion_volume>120", "--covariate", "lesion_volume"]
    study, tables = planned("lesions", *cohort.files, *design, "--merge-sides", "--regions", "[IT]*")
    kept = cohort.counts.sum(axis=1).loc[lambda volume: volume > 120]
    assert study.table["lesion_volume"].to_dict() == kept.to_dict()
    assert (study.regions, study.covariates) == (["Insula", "Thalamus"], ["lesion_volume"])
    assert study.lesion_overlap.get_fdata().sum() == kept.sum()
    assert np.allclose(
        tables["loads.tsv"].loc[kept.index, "Insula"], cohort.counts.loc[kept.index, :1].mean(axis=1) / 100
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--function", "scor"], "Did you mean 'score'"),
        (["--function", "score", "--regions", "Thalamos"], "Did you mean 'Thalamus'"),
        (["--function", "score", "--threshold", "half"], "not a threshold"),
        (["--function", "score", "--threshold", "30"], "No region is both damaged and spared"),
        (["--function", "score", "--cache", "x"], "only with --scans"),
    ],
)
def test_mistakes_with_lesions(cohort, tmp_path, options, message):
    assert message in refusal(tmp_path / "out", "lesions", *cohort.files, *options)


@pytest.mark.parametrize("command", [["lesions", "--scans", "scans"], ["volumes", "--native"]])
def test_without_ants_the_install_command_comes_before_any_image_is_read(cohort, tmp_path, monkeypatch, command):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(nib, "load", lambda *_, **__: pytest.fail("An image was read"))
    message = refusal(tmp_path / "out", *command, *cohort.files, "--function", "score")
    assert "micromamba install -c conda-forge ants" in message


def registered(images):
    """Stand in for registration, which has its own tests, with sub-2 failing."""
    passed = {subject: image for subject, image in images.items() if subject != "sub-2"}
    icv = pd.Series(2.0, list(passed), name="ICV")
    return native.NativeCohort(passed, icv, icv.to_frame(), {"failed": ["sub-2"]}, ["Registered."], Section("QC"))


def test_scans_are_registered_only_for_those_analysed(cohort, planned, monkeypatch):
    asked = {}
    monkeypatch.setattr("pgmpy_brain.studies.lesions.require_ants", lambda: None)
    monkeypatch.setattr(native, "native_lesions", create_autospec(native.native_lesions))
    native.native_lesions.side_effect = lambda scans, masks, **_: asked.update(masks) or registered(masks)
    registering = ["--scans", cohort.folder, "--template", cohort.folder / "atlas.nii.gz"]
    study, tables = planned("lesions", *cohort.files, "--function", "score", *registering)
    assert np.array_equal(study.template.dataobj, LABELS)
    assert (set(asked), set(study.table.index)) == (set(IDS[1:]), set(IDS[2:]))
    assert (study.subjects_left_out["failed"], study.sections[0].title) == (["sub-2"], "QC")
    assert "registration.tsv" in tables


def test_native_volumes_are_divided_by_their_own_icv(cohort, planned, monkeypatch):
    def measure(scans, atlas, **_):
        found = registered(scans)
        return regional_volumes(found.images, atlas), found

    monkeypatch.setattr("pgmpy_brain.studies.volumes.require_ants", lambda: None)
    monkeypatch.setattr(native, "native_volumes", create_autospec(native.native_volumes, side_effect=measure))
    study, _ = planned("volumes", *cohort.files, "--function", "score", "--native", "--where", "ICV>1.5")
    assert study.table["Thalamus"].to_dict() == pytest.approx((cohort.counts[2][1:] / 2).to_dict())


def test_volumes_from_density_maps(cohort, tmp_path):
    results, output = run(tmp_path, "volumes", *cohort.files, "--function", "score", "--regions", "[IT]*")
    assert results["markov_blankets"] == {"score": ["Insula"]}
    assert "No intracranial volume" in output
    assert np.allclose(read_table(tmp_path / "volumes.tsv").loc[IDS[1:], "Insula"], cohort.counts[0] + cohort.counts[1])
    assert len(np.unique(nib.load(tmp_path / "inclusion_score.nii.gz").get_fdata()[:2])) == 1


def test_the_atlas_keeps_apart_a_pair_whose_one_side_is_a_covariate(cohort, planned):
    study, _ = planned("volumes", *cohort.files, "--function", "score", "--covariate", "Insula_R")
    assert "Insula_L" in study.regions and set(study.regions) <= set(study.atlas.names.values())


@pytest.fixture
def sheet(tmp_path):
    rng = np.random.default_rng(0)
    names = ["Left-Hippocampus", "Right-Hippocampus", "Brain-Stem", "Left-Lateral-Ventricle", "Right-Lateral-Ventricle"]
    names += ["eTIV", "Age", "grip", "memory", "lh_insula_thickness"]
    table = pd.DataFrame(rng.uniform(1, 2, (N, len(names))), pd.Index(IDS, name="ID"), names)
    table["male"], table["Sex"] = rng.integers(0, 2, N), rng.choice(["F", "M"], N)
    table.to_csv(tmp_path / "sheet.csv")
    return tmp_path / "sheet.csv", table


def test_only_brain_tissue_is_a_region(sheet, planned):
    path, table = sheet
    study, _ = planned("volumes", path, "--function", "memory")
    assert (study.regions, study.damage) == (["Hippocampus", "Brain-Stem", "lh_insula_thickness"], "low")
    assert np.allclose(study.table["Hippocampus"], table.iloc[:, :2].sum(axis=1) / table["eTIV"])
    assert np.allclose(study.table["lh_insula_thickness"], table["lh_insula_thickness"])
    assert study.columns_left_out[UNRECOGNISED] == ["grip"]
    assert set().union(*study.columns_left_out.values()) == {"Lateral-Ventricle", "Age", "grip", "male", "Sex"}

    study, _ = planned("volumes", path, "--function", "memory", "--regions", "*", "--covariate", "eTIV")
    assert study.regions == ["Hippocampus", "Brain-Stem", "grip", "lh_insula_thickness"]
    assert np.allclose(study.table["Brain-Stem"], table["Brain-Stem"])
    study, _ = planned("volumes", path, "--function", "memory", "--regions", "Lateral-Ventricle")
    assert "low values count as damage" in study.warnings[0]


def test_a_cut_off_from_controls(sheet, planned):
    path, table = sheet
    options = ["--threshold", "1sd", "--controls", "Sex==F", "--icv-method", "none", "--separate-sides"]
    study, _ = planned("volumes", path, "--function", "memory", *options)
    volume = table["Left-Hippocampus"]
    controls = volume[table["Sex"] == "F"]
    assert np.array_equal(study.table["Left-Hippocampus"] == "atrophic", volume < controls.mean() - controls.std())


def test_conditions_pick_a_visit_in_the_table_of_volumes(sheet, planned, tmp_path):
    path, table = sheet
    pd.concat([table.assign(visit=1, eTIV=9), table.assign(visit=2)]).drop(columns="memory").to_csv(path)
    table[["memory"]].to_csv(tmp_path / "scores.csv")
    options = ["--behavior", tmp_path / "scores.csv", "--where", "visit==2", "--where", "Sex==F"]
    study, _ = planned("volumes", path, "--function", "memory", *options)
    women = table[table["Sex"] == "F"]
    assert study.table["Brain-Stem"].to_dict() == pytest.approx((women["Brain-Stem"] / women["eTIV"]).to_dict())
    assert list(study.subjects_left_out) == ["does not meet Sex==F"]


def test_freesurfer_tables_are_joined_by_id(sheet, planned, tmp_path):
    _, table = sheet
    for side, rows in (("lh", table), ("rh", table[::-1])):
        volumes = rows[["Brain-Stem" if side == "lh" else "grip", "eTIV"]].set_axis(
            [f"{side}_insula_volume", "eTIV"], axis=1
        )
        volumes.rename_axis(f"{side}.aparc.volume").to_csv(tmp_path / f"{side}.tsv", sep="\t")
    table[["memory"]][:0:-1].to_csv(tmp_path / "scores.csv")
    files = [tmp_path / "lh.tsv", tmp_path / "rh.tsv", "--behavior", tmp_path / "scores.csv"]
    study, _ = planned("volumes", *files, "--function", "memory")
    expected = (table["Brain-Stem"] + table["grip"]) / table["eTIV"]
    assert study.table["insula_volume"].to_dict() == pytest.approx(expected[1:].to_dict())
    assert study.subjects_left_out == {"no row in the table": ["sub-1"]}


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("failed", [], "sub-3 is 'failed'"),
        (-999, [], "give --missing -999"),
        (-0.37, [], "sub-3 has a negative 'Brain-Stem'"),
        (1, ["--regions", "Left-Hippocampus"], "--separate-sides"),
        (1, ["--icv", "eTIVV"], "Did you mean 'eTIV'"),
        (1, ["--atlas", "aal"], "holds volumes already"),
    ],
)
def test_mistakes_with_volumes(sheet, tmp_path, cell, options, message):
    path, table = sheet
    table = table.astype(object)
    table.loc["sub-3", "Brain-Stem"] = cell
    table.to_csv(path)
    assert message in refusal(tmp_path / "out", "volumes", path, "--function", "memory", *options)


def test_oasis_states_equal_the_published_preparation(real_data, planned):
    expected = pd.read_csv(real_data / "oasis1/elderly_states.csv").iloc[:, :10]
    options = ["--function", "Dementia=CDR>=0.5", "--where", "Age>=60", "--threshold", "median", "--icv", "eTIV"]
    study, _ = planned("volumes", real_data / "oasis1/oasis1_aseg_cdr.csv", *options)
    assert study.table[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()
    assert len(study.regions) == 17


def test_the_demo_finds_what_it_planted(tmp_path):
    results, output = run(tmp_path, "demo")
    assert results["markov_blankets"] == {"Fa": ["R1", "R5"], "Fb": ["R2", "R5"]}
    assert "k2" in output
    assert (tmp_path / "lesion_overlap.nii.gz").is_file()


@pytest.mark.parametrize(("command", "measured"), [("lesions", "loads.tsv"), ("volumes", "volumes.tsv")])
def test_a_4d_file_needs_in_order(cohort, planned, tmp_path, command, measured):
    nib.concat_images([cohort.folder / f"w{name}_lesion.nii.gz" for name in IDS[1:]]).to_filename(tmp_path / "all.nii")
    read_table(cohort.folder / "scores.csv").loc[IDS[1:]].to_csv(tmp_path / "scores.csv")
    arguments = [command, tmp_path / "all.nii", *cohort.files[1:-1], tmp_path / "scores.csv", "--function", "score"]
    assert "--in-order" in refusal(tmp_path / "out", *arguments)
    study, tables = planned(*arguments, "--in-order")
    expected = cohort.counts[2] / (100 if command == "lesions" else 1)
    assert tables[measured]["Thalamus"].to_dict() == pytest.approx(expected.to_dict())
    assert "order of the table's rows" in study.notes[0]


def test_a_percentile_is_not_taken_for_a_load_in_silence(cohort, planned):
    study, _ = planned("lesions", *cohort.files, "--function", "score", "--threshold", "30%")
    assert "give 0.3" in study.warnings[0]


@pytest.mark.parametrize(
    ("labels", "message"),
    [("1 Insla_L\n2 Insula_R\n3 A_L\n4 A_R", "'Insla_L', 'Insula_R'"), ("1 AL\n2 AR\n3 BL\n4 BR", "found no pair")],
)
def test_sides_that_stay_apart_are_pointed_out(cohort, planned, tmp_path, labels, message):
    (tmp_path / "labels.txt").write_text(labels)
    options = [tmp_path / "labels.txt", *cohort.files[5:], "--function", "score", "--merge-sides"]
    study, _ = planned("lesions", *cohort.files[:4], *options)
    assert any(message in warning for warning in study.warnings)


def test_only_a_one_sided_volume_that_is_analysed_is_pointed_out(sheet, planned):
    assert "'lh_insula_thickness'" in planned("volumes", sheet[0], "--function", "memory")[0].warnings[0]
    assert not planned("volumes", sheet[0], "--function", "memory", "--regions", "Hippo*")[0].warnings


@pytest.mark.parametrize("option", ["--covariate", "--regions", "--icv", "--controls"])
def test_a_wrong_name_shows_before_volumes_are_measured(cohort, tmp_path, monkeypatch, option):
    monkeypatch.setattr(volume_files, "regional_volumes", lambda *_: pytest.fail("The maps were read."))
    assert "'Thalamos'" in refusal(
        tmp_path / "out", "volumes", *cohort.files, "--function", "score", option, "Thalamos"
    )


def test_a_region_of_label_images_can_be_a_covariate(cohort, planned, tmp_path):
    for number, subject in enumerate(IDS):
        labels = np.repeat([1, 2, 3], [1 + number, 70 - number, 1 + number % 7]).astype(np.uint8)
        as_image(labels[:, None, None], np.eye(4)).to_filename(tmp_path / f"{subject}.nii")
    study, _ = planned("volumes", tmp_path, *cohort.files[3:], "--function", "score", "--covariate", "Thalamus")
    assert study.table["Thalamus"].to_dict() == {name: 1 + number % 7 for number, name in enumerate(IDS) if number}


def test_the_model_and_the_figures_are_not_imported_for_a_mistake(cohort):
    table, wrong = str(cohort.files[-1]), ["--function", "scor"]
    calls = [[name, *map(str, cohort.files), *wrong] for name in ("lesions", "volumes", "drp")]
    script = f"""
import sys
from click.testing import CliRunner
from pgmpy_brain.cli import main
for call in {[*calls, ["table", table, *wrong]]!r}:
    assert "Did you mean 'score'" in CliRunner().invoke(main, call).output, call
assert not {{"matplotlib", "nilearn", "pgmpy.models"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
