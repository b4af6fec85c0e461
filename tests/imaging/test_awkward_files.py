"""Images as laboratories bring them: each is read rightly or refused."""

import gzip
import os
import warnings

import joblib
import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import Atlas, lesion_loads, measure_lesions
from pgmpy_brain.imaging.cohorts import cohort
from pgmpy_brain.imaging.images import as_image, lesion_mask, load_image, voxels
from pgmpy_brain.imaging.labels import read_labels
from pgmpy_brain.imaging.placement import Placer

SHAPE, AFFINE = (24, 24, 20), nib.affines.from_matvec(np.diag([2.0, 2, 2]), [-23, -31, -13])
X, Y, Z = np.indices(SHAPE)
LABELS = (1 + (X >= 12) + 2 * (Y // 4)).astype(np.uint8)
NAMES = {value: f"Lobe{(value - 1) // 2}_{'RL'[value % 2]}" for value in range(1, 13)}
LESION = ((X - 8) ** 2 + (Y - 11) ** 2 + (Z - 9) ** 2 < 36).astype(np.uint8)
LOADS = [LESION[value == LABELS].mean() for value in NAMES]
ATLAS = Atlas.load(as_image(LABELS, AFFINE), NAMES)
MIRROR = np.diag([-1, 1, 1, 1])
TOUCHING = LESION * (1 + Y // 2 + 12 * (Z // 6))
APART = ndimage.label((X % 6 < 1 + Y // 6) & (Y % 6 < 3) & (Z % 7 < 3))[0]


def stored(values, dtype, slope=None):
    image = nib.Nifti1Image(values, AFFINE, dtype=dtype)
    image.header.set_slope_inter(slope, None if slope is None else 0)
    return load_image(nib.Nifti1Image.from_bytes(image.to_bytes()))


@pytest.mark.parametrize("numbers", [TOUCHING, APART, LESION * (1 + Z // 8)])
@pytest.mark.parametrize(
    "store",
    [
        lambda numbers: stored(numbers.astype(np.uint8), np.uint8),
        lambda numbers: stored(np.where(numbers, numbers, np.nan), np.float32),
        lambda numbers: stored(1.0 * numbers, np.int16),
        lambda numbers: stored(1.0 * numbers, np.uint8),
        lambda numbers: stored(numbers.astype(np.int16), np.int16, 0.7),
        lambda numbers: stored(2.5 * numbers, np.float32),
    ],
)
def test_every_numbered_lesion_counts(numbers, store):
    assert np.array_equal(lesion_mask(store(numbers)), numbers > 0)


@pytest.mark.parametrize("place", [(0, 0, 0), (8, 11, 9)])
@pytest.mark.parametrize("values", [LESION, TOUCHING, ndimage.gaussian_filter(1.0 * LESION, 1)])
def test_a_stray_255_hides_no_lesion(values, place):
    spoilt = values.copy()
    spoilt[place] = 255
    assert np.array_equal(lesion_mask(as_image(spoilt, AFFINE)), spoilt >= 0.5)


@pytest.mark.parametrize("full", [100, 255])
@pytest.mark.parametrize("shift", [(0.5, 0, 0), (0.1, 0, 0), (0.3, 0.4, 0.7)])
def test_an_interpolated_mask_is_still_cut_at_half(full, shift):
    values = (full * ndimage.shift(1.0 * LESION, shift, order=1)).round().astype(np.uint8)
    assert np.array_equal(lesion_mask(stored(values, np.uint8)), values >= full / 2)
    scaled = stored(values, np.uint8, 1 / full)
    assert np.array_equal(lesion_mask(scaled), voxels(scaled) >= 0.5)


def test_what_could_be_either_is_refused():
    for image in (stored((LESION * (1 + Z)).astype(np.uint8), np.uint8), stored(APART, np.int16, 1 / APART.max())):
        with pytest.raises(InputError, match="numbered lesions or an interpolated edge"):
            lesion_mask(image)


@pytest.mark.parametrize("offset", [0, 60, -60])
@pytest.mark.parametrize("names", [NAMES, {value: f"{name}{'_' * value}part" for value, name in NAMES.items()}])
def test_a_mirrored_atlas_is_refused_wherever_the_midline_is(names, offset):
    affine = nib.affines.from_matvec(np.eye(3), [offset, 0, 0]) @ AFFINE
    with warnings.catch_warnings(action="error"):
        Atlas.load(as_image(LABELS, affine), names)
        Atlas.load(as_image(LABELS[::-1], MIRROR @ affine), names)
    for image in (as_image(LABELS[::-1], affine), as_image(LABELS, MIRROR @ affine)):
        with pytest.raises(InputError, match="named left lie on the right"):
            Atlas.load(image, names)


def test_an_atlas_of_one_hemisphere():
    left = LABELS * (X < 12)
    assert len(Atlas.load(as_image(left, AFFINE), NAMES).names) == 6
    assert len(Atlas.load(as_image(left, np.eye(4)), NAMES).names) == 6
    with pytest.raises(InputError, match="named left lie on the right"):
        Atlas.load(as_image(left[::-1], AFFINE), NAMES)


@pytest.mark.parametrize("others", ["_L", ""])
def test_one_wrong_side_in_an_atlas_of_one_hemisphere(others):
    names = {value: f"Slab{value}{others}" for value in range(2, 13)} | {1: "Slab1_R"}
    with pytest.warns(BrainWarning, match="'Slab1_R' lie in the other"):
        assert len(Atlas.load(as_image((1 + X) * (X < 12), AFFINE), names).names) == 12


@pytest.mark.parametrize("slip", [{2: "Other_L"}, {1: NAMES[2], 2: NAMES[1]}])
def test_a_mistyped_side_is_only_named(slip):
    with pytest.warns(BrainWarning, match=f"{slip[2]}.* other hemisphere"):
        assert len(Atlas.load(as_image(LABELS, AFFINE), NAMES | slip).names) == 12


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [None, {1: "Area 9_l", 2: "Area 9_r", 3: "Pons"}])
def test_a_bilateral_atlas_passes(names):
    assert len(Atlas.load(as_image(1 + Y // 8, AFFINE), names).names) == 3


def with_qform(path, values, qform):
    image = nib.Nifti1Image(values, AFFINE)
    image.set_qform(qform, 2)
    image.set_sform(AFFINE, 2)
    image.to_filename(path)
    return path


@pytest.mark.parametrize("qform", [np.diag([2, 2, 2, 1]), MIRROR @ AFFINE])
def test_an_atlas_is_read_by_its_sform_and_its_sides_are_checked(tmp_path, qform):
    with warnings.catch_warnings(action="error"):
        atlas = Atlas.load(with_qform(tmp_path / "atlas.nii.gz", LABELS, qform), NAMES)
    assert np.allclose(lesion_loads([as_image(LESION, AFFINE)], atlas), LOADS)
    with pytest.raises(InputError, match="named left lie on the right"):
        Atlas.load(with_qform(tmp_path / "mirrored.nii", LABELS[::-1], qform), NAMES)


def test_mirrored_forms_that_nothing_can_check(tmp_path):
    with pytest.warns(BrainWarning, match="mirror each other"):
        Atlas.load(with_qform(tmp_path / "atlas.nii", LABELS, MIRROR @ AFFINE))
    with pytest.raises(InputError, match=r"mask\.nii contradict"):
        lesion_loads([with_qform(tmp_path / "mask.nii", LESION, MIRROR @ AFFINE)], ATLAS)


def test_voi_trailing_axes_and_units(tmp_path):
    for name in ("a.voi", "b.VOI"):
        (tmp_path / name).write_bytes(gzip.compress(as_image(LESION, AFFINE).to_bytes()))
    as_image(LESION.reshape(*SHAPE, 1, 1, 1, 1), AFFINE).to_filename(tmp_path / "c.nii")
    for unit, scale in (("meter", 1e-3), ("micron", 1e3), ("unknown", 1)):
        image = nib.Nifti1Image(LESION, np.diag([scale, scale, scale, 1]) @ AFFINE)
        image.header.set_xyzt_units(unit, "sec")
        image.to_filename(tmp_path / f"{unit}.nii.gz")
    found = measure_lesions(tmp_path, ATLAS)
    assert list(found.loads.index) == ["a", "b", "c", "meter", "micron", "unknown"]
    assert np.allclose(found.loads, LOADS)
    assert np.allclose(found.volumes, 8 * int(LESION.sum()))


def test_subjects_along_the_fifth_axis():
    series = as_image(np.stack([LESION, LESION], -1).reshape(*SHAPE, 1, 2), AFFINE)
    assert np.array_equal(lesion_loads(series, ATLAS), [LOADS] * 2)


def test_a_unit_that_no_head_fits_is_refused():
    image = nib.Nifti1Image(LESION, AFFINE)
    image.header.set_xyzt_units("meter")
    with pytest.raises(InputError, match="48000 mm across"):
        load_image(image)


@pytest.mark.filterwarnings("ignore:Analyze headers")
def test_an_analyze_origin_of_0_takes_the_atlases_place(tmp_path):
    nib.AnalyzeImage(LESION[::-1], MIRROR @ AFFINE).to_filename(path := tmp_path / "mask.img")
    with pytest.warns(BrainWarning, match="laid over each other"):
        found = measure_lesions([path], ATLAS)
    assert np.allclose(found.loads, LOADS)
    assert np.array_equal(voxels(found.overlap), LESION)

    header = nib.Spm99AnalyzeHeader((tmp_path / "mask.hdr").read_bytes()[:348])
    header["origin"][:3] = [12, 10, 8]
    (tmp_path / "mask.hdr").write_bytes(header.binaryblock)
    with pytest.warns(BrainWarning, match="field of view"):
        assert Placer(ATLAS)(load_image(path)).grid.affine[:3, 3].tolist() == [22, -18, -14]


def named_masks(folder, *names):
    for name in names:
        as_image(LESION, AFFINE).to_filename(folder / f"{name}_lesion.nii")
    return folder


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["sub-1_space-T1w", "sub-2_space-MNI152NLin6Asym"], "different spaces: T1w in 'sub-1.*sub-2"),
        (["sub-1_space-T1w", "sub-2_space-T1w"], "own space.*sub-1"),
        (["sub-1_space-T1w", "sub-2"], "own space.*sub-1"),
        (["sub-1_ses-a", "sub-1_ses-b", "sub-2_ses-a"], "several sessions: 'sub-1_ses-a.*sub-1_ses-b"),
    ],
)
def test_mixed_bids_files_are_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        lesion_loads(named_masks(tmp_path, *names), ATLAS)


def test_picking_settles_a_mix(tmp_path):
    named_masks(tmp_path, "sub-1_ses-a_space-MNI", "sub-1_ses-a_space-T1w", "sub-2_ses-b_space-MNI152Lin")
    assert len(lesion_loads(tmp_path / "*space-MNI*", ATLAS)) == 2
    named_masks(tmp_path, "sub-1_ses-b_space-MNI")
    assert len(lesion_loads(cohort(tmp_path / "*space-MNI*"), ATLAS)) == 3


@pytest.mark.parametrize("entity", ["tpl", "atlas-A_space"])
def test_an_atlas_of_another_template_is_refused(tmp_path, entity):
    paths = [tmp_path / f"{entity}-{space}_dseg.nii" for space in ("MNI152NLin6Asym", "MNI152NLin2009cAsym")]
    for path in paths:
        ATLAS.image.to_filename(path)
    masks = named_masks(tmp_path, "sub-1_space-MNI152NLin6Asym") / "sub-*"
    assert np.allclose(lesion_loads(masks, paths[0]), LOADS)
    Atlas.load(paths[1], NAMES).merge_sides().save(tmp_path / "atlas.npz")
    with pytest.raises(InputError, match=r"MNI152NLin2009cAsym, but .*sub-1"):
        lesion_loads(masks, Atlas.open(tmp_path / "atlas.npz"))
    with pytest.raises(InputError, match="different templates"):
        Atlas.load(paths)


@pytest.mark.parametrize("separator", ["|", "\t", ",", ";", " "])
def test_a_code_between_value_and_name(tmp_path, separator):
    (path := tmp_path / "aal.txt").write_text("1|2001|Insula_L|1\n2|2002|Insula_R|1\n".replace("|", separator))
    assert read_labels(path) == {1: "Insula_L", 2: "Insula_R"}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1|2001|Insula|1\n2|Fornix|2|2\n", ["Insula", "Fornix"]),
        ("1|44|1\n2|45|1\n", ["44", "45"]),
        ("1 44 left\n2 44 right\n3 45 left\n4 45 right\n", ["44 left", "44 right", "45 left", "45 right"]),
    ],
)
def test_a_number_may_be_the_name(tmp_path, text, names):
    (path := tmp_path / "labels.txt").write_text(text)
    assert list(read_labels(path).values()) == names


def test_dask_workers_elsewhere_get_the_atlas_once(tmp_path, monkeypatch):
    distributed = pytest.importorskip("dask.distributed")
    (tmp_path / "elsewhere").mkdir()
    named_masks(tmp_path, *(f"sub-{number}" for number in range(12)))
    sent = []
    monkeypatch.setattr(Placer, "__getstate__", lambda self: sent.append(1) or self.__dict__, raising=False)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.Client(**options) as client, joblib.parallel_config("dask"):
        client.run(os.chdir, tmp_path / "elsewhere")
        monkeypatch.chdir(tmp_path)
        assert np.array_equal(lesion_loads(".", ATLAS), [LOADS] * 12)
        assert len(sent) == 1
        assert np.array_equal(lesion_loads([nib.load("sub-1_lesion.nii")] * 2, ATLAS), [LOADS] * 2)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 2
