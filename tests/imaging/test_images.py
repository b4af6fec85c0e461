import gzip

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import resample_to_img

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging.cohorts import cohort, each_image
from pgmpy_brain.imaging.images import as_image, lesion_mask, load_image, resample, voxels

AFFINE = nib.affines.from_matvec(np.diag([2.0, 2, 2]), [-9, -11, -7])
VALUES = np.random.default_rng(0).integers(0, 200, (10, 12, 8)).astype(np.int16)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mgz", "a.img", "a.hdr"])
def test_every_format_gives_the_same_image(tmp_path, name):
    nib.save(nib.Nifti1Image(VALUES, AFFINE), tmp_path / name)
    image = load_image(tmp_path / name)
    assert np.array_equal(voxels(image), VALUES)
    assert np.allclose(image.affine, AFFINE)


def test_big_endian_scaled_values_with_a_fourth_axis_of_one(tmp_path):
    image = nib.Nifti1Image(VALUES[..., None] / 7, AFFINE, nib.Nifti1Header(endianness=">"), dtype=np.int16)
    image.to_filename(tmp_path / "a.nii.gz")
    assert np.allclose(voxels(load_image(tmp_path / "a.nii.gz")), VALUES / 7, atol=1e-3)


def test_analyze_says_which_handedness_it_assumed(tmp_path):
    nib.AnalyzeImage(VALUES, AFFINE).to_filename(tmp_path / "a.img")
    with pytest.warns(BrainWarning, match="radiological"):
        assert load_image(tmp_path / "a.img").affine[0, 0] < 0


@pytest.mark.parametrize("name", ["bad.nii", "bad.nii.gz", "bad.mgz"])
@pytest.mark.parametrize("spoil", [lambda data: data[: len(data) // 2], lambda data: b"text", lambda data: b""])
def test_a_damaged_file_is_named(tmp_path, name, spoil):
    nib.save(nib.Nifti1Image(VALUES, AFFINE), path := tmp_path / name)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=name):
        load_image(path)


def test_a_flipped_bit_is_caught_by_the_checksum(tmp_path):
    packed = bytearray(gzip.compress(nib.Nifti1Image(np.tile(VALUES, (4, 4, 4)), AFFINE).to_bytes(), 0))
    packed[-100] ^= 1
    (tmp_path / "bad.nii.gz").write_bytes(packed)
    with pytest.raises(InputError, match=r"bad\.nii\.gz is damaged"):
        load_image(tmp_path / "bad.nii.gz")


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    header = nib.Nifti1Header()
    header.set_data_shape((3000, 3000, 3000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="past the limit"):
        load_image(tmp_path / "huge.nii")


def with_forms(path, qform, sform, codes):
    image = nib.Nifti1Image(VALUES, sform)
    image.set_qform(qform, codes[0])
    image.set_sform(sform, codes[1])
    image.to_filename(path)
    return path


def test_qform_and_sform(tmp_path):
    path, shifted, sheared = tmp_path / "forms.nii", AFFINE.copy(), AFFINE.copy()
    shifted[0, 3], sheared[0, 1] = 20, 0.6
    for qform, codes in [(np.diag([-1, 1, 1, 1]) @ AFFINE, (1, 4)), (shifted, (2, 2))]:
        with pytest.raises(InputError, match=r"forms\.nii contradict"):
            load_image(with_forms(path, qform, AFFINE, codes))
    with pytest.warns(BrainWarning, match=r"forms\.nii.*sform was used"):
        assert np.allclose(load_image(with_forms(path, shifted, AFFINE, (1, 4))).affine, AFFINE)
    assert np.allclose(load_image(with_forms(path, sheared, sheared, (2, 2))).affine, sheared)


def test_cohort_keys(tmp_path):
    image = nib.Nifti1Image(VALUES, AFFINE)
    for name in ("sub-10.nii.gz", "sub-2.img", "._sub-2.nii"):
        nib.save(image, tmp_path / name)
    (tmp_path / "notes.txt").touch()
    assert list(cohort(tmp_path)) == ["sub-2", "sub-10"]
    assert list(cohort(tmp_path / "*.gz")) == ["sub-10"]
    assert list(cohort([tmp_path / "b/mask.nii", tmp_path / "a/mask.nii"])) == ["b/mask", "a/mask"]
    assert list(cohort([image, image])) == [0, 1]
    with pytest.raises(InputError, match="same subject"):
        cohort(["a.nii", "a.nii.gz"])
    with pytest.raises(InputError, match="absent does not exist"):
        cohort(tmp_path / "absent")
    with pytest.raises(InputError, match="no images"):
        cohort(tmp_path / "*.mgz")
    with pytest.raises(InputError, match="'a' is repeated"):
        cohort(pd.Series(["1.nii", "2.nii"], ["a", "a"]))


@pytest.mark.parametrize("linear", [False, True])
def test_resampling_agrees_with_nilearn_on_an_oblique_grid(linear):
    image = as_image(VALUES.astype(float), AFFINE)
    turn = nib.eulerangles.euler2mat(0.3, 0.1, -0.2)
    like = as_image(np.zeros((5, 5, 5)), nib.affines.from_matvec(1.3 * turn, [-2.1, -2.2, -2.3]))
    expected = resample_to_img(image, like, "linear" if linear else "nearest", force_resample=True, copy_header=True)
    assert np.allclose(voxels(resample(image, like, linear)), expected.get_fdata())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 255, 255, 0], [0, 1, 1, 0]),
        ([0, 0.004, 0.004, np.nan], [0, 1, 1, 0]),
        ([0.2, 0.6, 1.1, -0.1], [0, 1, 1, 0]),
        ([1e-9, 0.3, 0.1, 0], [0, 0, 0, 0]),
        ([100, 130, 290, 3], [0, 1, 1, 0]),
        ([40, 60, 100, 0], [0, 1, 1, 0]),
        ([0, 1, 3, 0], [0, 1, 1, 0]),
    ],
)
def test_the_mask_rule(values, expected):
    image = as_image(np.array(values + [0] * 40).reshape(-1, 1, 1), np.eye(4))
    assert lesion_mask(image).ravel()[:4].tolist() == expected


def test_a_scan_given_as_a_mask_is_named():
    with pytest.warns(BrainWarning, match="T1 looks like a scan"):
        lesion_mask(as_image(VALUES + 0.5, AFFINE, "T1"))
    with pytest.raises(InputError, match="T1 holds values up to 199"):
        lesion_mask(as_image(VALUES, AFFINE, "T1"))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_a_workers_warning_reaches_the_caller_once(tmp_path, backend):
    for name in "abc":
        nib.AnalyzeImage(VALUES, AFFINE).to_filename(tmp_path / f"{name}.img")
    with pytest.warns(BrainWarning, match="handedness") as caught, joblib.parallel_config(backend):
        assert list(each_image(np.shape, cohort(tmp_path), n_jobs=2)) == [VALUES.shape] * 3
    assert [warning.filename for warning in caught] == [__file__]
