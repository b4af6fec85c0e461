"""The whole pipeline, on small heads made from the template by a known warp, and on one real scan."""

import shutil
import tempfile
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine
from nilearn.datasets import load_mni152_template
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pgmpy_brain.exceptions import BrainWarning, InputError
from pgmpy_brain.imaging import Atlas, normalize
from pgmpy_brain.imaging.images import as_image, resample, voxels
from pgmpy_brain.imaging.registration import pipeline
from pgmpy_brain.studies.native import FAILED, NO_SCAN, native_lesions, native_volumes

pytestmark = pytest.mark.skipif(not shutil.which("antsRegistration"), reason="needs ANTs on PATH")

TEMPLATE = load_mni152_template(resolution=2)
SMALL = {"template": TEMPLATE, "resolution": 4}
GRID = nib.affines.from_matvec(2.5 * np.eye(3), [-90, -120, -80])
SHAPE = (76, 88, 76)


def dice(first, second):
    first, second = voxels(first) > 0, voxels(second) > 0
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def ball(centre, radius):
    points = apply_affine(TEMPLATE.affine, np.moveaxis(np.indices(TEMPLATE.shape), 0, -1))
    return np.linalg.norm(points - centre, axis=-1) <= radius


def native(values, order=1):
    """Carry template values to a smaller, tilted and bent head."""
    points = apply_affine(GRID, np.indices(SHAPE).reshape(3, -1).T) - [6, -12, 15]
    points = Rotation.from_rotvec([14, -5, 8], degrees=True).apply(points) * [1.08, 1.04, 1.1] + [0, -20, 10]
    points += 4 * np.sin(points[:, [1, 2, 0]] / 25)
    indices = apply_affine(np.linalg.inv(TEMPLATE.affine), points).T
    return as_image(ndimage.map_coordinates(values.astype("f4"), indices, order=order).reshape(SHAPE), GRID)


def head(contrast="t1", lost=False):
    t1 = np.where(lost, 0.25, TEMPLATE.get_fdata())
    brain = voxels(native(t1 > 0.1)) > 0.5
    depth = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(brain), 2.5)
    csf_gray_white, bone, scalp, air = {
        "t1": ([25, 65, 90], 8, 80, 0),
        "t2": ([100, 55, 35], 5, 50, 0),
        "ct": ([8, 38, 28], 1200, 30, -1000),
    }[contrast]
    inside = np.interp(voxels(native(t1)), [0.3, 0.68, 0.9], csf_gray_white)
    values = np.select([depth < 3, depth < 8, depth < 13], [inside, bone, scalp], air)
    bias = 1 if contrast == "ct" else np.linspace(0.85, 1.15, SHAPE[1])[:, None]
    return as_image((values * bias + np.random.default_rng(0).normal(0, 1, SHAPE)).astype("f4"), GRID)


def stored_as(image, axes):
    turn = nib.orientations.ornt_transform(nib.io_orientation(image.affine), nib.orientations.axcodes2ornt(axes))
    return image.as_reoriented(turn)


@pytest.fixture
def no_ants(monkeypatch):
    """Call it, and from then on a registration that is not in the cache fails the test."""
    return lambda: monkeypatch.setattr(pipeline, "run", lambda *_, **__: pytest.fail("ANTs was run again"))


def test_a_lesion_returns_to_its_place_however_it_is_stored_or_looks(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    truth = as_image(ball([-38, -25, 25], 18), TEMPLATE.affine)
    lesion, healthy = native(voxels(truth), order=0), voxels(head("t2"))
    bright, dark = (as_image(np.where(voxels(lesion), value, healthy), GRID) for value in (150, 0))
    scan = normalize(bright, lesion, **SMALL)
    mask = scan.to_template(lesion)
    assert set(np.unique(voxels(mask))) == {0, 1}
    assert dice(mask, truth) >= 0.85
    assert dice(resample(lesion, truth), truth) < 0.7
    assert dice(scan.to_native(truth), lesion) >= 0.85
    with pytest.raises(InputError, match="take a T1"):
        scan.ravens("gray")

    turned = stored_as(lesion, "PIL")
    again = normalize(stored_as(dark, "LSA"), turned, **SMALL)
    np.testing.assert_array_equal(again.transform.warp, scan.transform.warp)
    np.testing.assert_array_equal(voxels(again.to_template(turned)), voxels(mask))
    assert not list(tmp_path.iterdir())


def test_a_lesion_cohort_takes_a_ct_and_names_who_is_left_out(tmp_path):
    truth = as_image(ball([35, 5, 20], 18), TEMPLATE.affine)
    (tmp_path / "broken.nii").write_text("no image")
    scans = {"ct": head("ct"), "broken": tmp_path / "broken.nii"}
    masks = dict.fromkeys(["broken", "ct", "unscanned"], native(voxels(truth), order=0))
    with pytest.warns(BrainWarning, match="broken.nii"):
        cohort = native_lesions(scans, masks, tmp_path / "a [b], c", n_jobs=1, **SMALL)
    assert cohort.subjects_left_out == {FAILED: ["broken"], NO_SCAN: ["unscanned"]}
    assert dice(nib.load(cohort.images["ct"]), truth) >= 0.85


@pytest.fixture(scope="module")
def atrophy(tmp_path_factory):
    """A head with and without a ball of CSF inside its left region, and the native mm³ of tissue that this took."""
    labels, lost = ball([-45, -20, 35], 20) + 2 * ball([45, -20, 35], 20), ball([-45, -20, 35], 12)
    atlas = Atlas.load(as_image(labels.astype("u1"), TEMPLATE.affine), {1: "left", 2: "right"})
    healthy, cache = head(), tmp_path_factory.mktemp("cache")
    scans = {"healthy": healthy, "backwards": as_image(voxels(healthy)[:, ::-1], GRID), "atrophic": head(lost=lost)}
    with pytest.warns(BrainWarning, match="backwards"):
        volumes, cohort = native_volumes(scans, atlas, cache, n_jobs=2, **SMALL)
    tissue = TEMPLATE.get_fdata() > (0.3 + 0.68) / 2  # halfway from CSF to gray matter
    planted = voxels(native(lost & tissue)).sum() * 2.5**3
    return SimpleNamespace(scans=scans, atlas=atlas, cache=cache, volumes=volumes, cohort=cohort, planted=planted)


def test_a_seed_gives_the_same_tissues_alone_as_in_a_cohort_and_another_seed_does_not(atrophy, monkeypatch):
    monkeypatch.setenv("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "3")
    healthy = atrophy.scans["healthy"]
    first = normalize(healthy, cache=atrophy.cache, **SMALL)
    again, other = (normalize(healthy, seed=seed, **SMALL) for seed in (0, 1))
    np.testing.assert_array_equal(voxels(again.ravens()), voxels(first.ravens()))
    assert not np.array_equal(other.transform.warp, first.transform.warp)


def test_planted_atrophy_is_segmented_in_full_and_ravens_keeps_each_regions_tissue(atrophy):
    region, in_region = voxels(native(voxels(atrophy.atlas.image) == 1, order=0)) > 0, {}
    for name, volumes in atrophy.volumes.iterrows():
        scan = normalize(atrophy.scans[name], cache=atrophy.cache, **SMALL)
        tissue, carried = voxels(scan.tissue("brain")) * 2.5**3, voxels(scan.to_native(atrophy.atlas))
        assert list(volumes) == pytest.approx([tissue[carried == label].sum() for label in (1, 2)], rel=0.02)
        in_region[name] = tissue[region].sum()
    assert in_region["healthy"] - in_region["atrophic"] == pytest.approx(atrophy.planted, rel=0.1)


def test_a_regions_volume_falls_by_what_was_planted(atrophy):
    left = atrophy.volumes["left"]
    assert left["healthy"] - left["atrophic"] == pytest.approx(atrophy.planted, rel=0.2)


def test_volumes_show_atrophy_keep_tissue_refuse_a_failure_and_resume(atrophy, no_ants):
    scans, atlas, cache, volumes, cohort = atrophy.scans, atrophy.atlas, atrophy.cache, atrophy.volumes, atrophy.cohort
    assert list(volumes.index) == ["healthy", "atrophic"]
    change = volumes.loc["atrophic"] / volumes.loc["healthy"] - 1
    assert change["left"] < -0.05
    assert abs(change["right"]) < 0.02
    assert cohort.icv["healthy"] == pytest.approx(voxels(native(TEMPLATE.get_fdata() > 0.1)).sum() * 2.5**3, rel=0.1)
    titles = [axes.get_title("left") for axes in cohort.section.figures[0][0].axes]
    assert len(titles) == 3 and titles[0].startswith("Scan 2") and titles[0].endswith("left out")
    assert not list(cache.glob(".*"))

    no_ants()
    with pytest.warns(BrainWarning, match="backwards"):
        assert native_volumes(scans, atlas, cache, n_jobs=1, **SMALL)[0].equals(volumes)
    with pytest.warns(BrainWarning, match="failed the quality check"):
        normalize(scans["backwards"], cache=cache, **SMALL)
    scan = normalize(scans["healthy"], cache=cache, **SMALL)
    assert dice(scan.brain_mask, native(TEMPLATE.get_fdata() > 0.1, order=0)) >= 0.92
    for tissue in ("gray", "white"):
        assert voxels(scan.ravens(tissue)).sum() * 2**3 == pytest.approx(
            voxels(scan.tissue(tissue)).sum() * 2.5**3, 0.02
        )


def test_the_real_stroke_lands_on_the_left(real_data):
    t2, lesion = (
        stored_as(nib.load(real_data / f"native/clinical_{name}.nii.gz"), "LPI") for name in ("T2", "lesionT2")
    )
    scan = normalize(t2, lesion, resolution=4)
    mask = scan.to_template(lesion)
    assert scan.quality.problem is None
    assert apply_affine(mask.affine, np.argwhere(voxels(mask)))[:, 0].max() < 0
