"""Registration by mutual information: a search for the head's pose, an affine, then a diffeomorphic warp.

The cost counts only the template's brain and a thin rim, so the skull need not be stripped first.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pgmpy_brain.imaging.images import as_image, voxels
from pgmpy_brain.imaging.registration.programs import Ants
from pgmpy_brain.imaging.registration.quality import edge_agreement, interior
from pgmpy_brain.imaging.registration.transform import PointMap, Transform, carry, values_at

_TILTS = np.vstack([np.zeros(3), 30 * np.eye(3), -30 * np.eye(3)])  # degrees
_HEAD_SIZE = 0.93  # Most brains are smaller than an average template.
_SIZES = (0.84, 0.9, 0.95, 1, 1.05, 1.1)
_SKULL = 8  # mm around the brain. Counting them draws a pose in from much farther off.
_N_BINS = 32
_CAP = 130  # mm below the vertex. Lower down, how much neck there is depends on the scan.


@dataclass(frozen=True)
class Aligner:
    """Registers scans to a template. ``usable`` is where a scan counts in the cost."""

    ants: Ants
    template: nib.Nifti1Image
    brain: np.ndarray
    usable: nib.Nifti1Image
    seed: int

    def affine(self, scan: nib.Nifti1Image, head: np.ndarray) -> np.ndarray:
        """Find the head's pose and then its size, each from the best of several starts, and then an affine.

        The size is never free on a coarse grid, where the template's brain would grow to fit a T2's scalp.
        """
        centre = apply_affine(self.template.affine, ndimage.center_of_mass(self.brain))
        shift = _vertex(head, scan.affine) - _vertex(self.brain, self.template.affine)

        def best(pose: np.ndarray, changes: Iterable[np.ndarray], mask: np.ndarray) -> np.ndarray:
            starts = (pose @ from_matvec(change, centre - change @ centre) for change in changes)
            fits = (self._linear(scan, "Rigid", start, mask, {8: 100}, sampled=1) for start in starts)
            return max(fits, key=lambda fit: _correlation_ratio(*self.pairs(scan, partial(apply_affine, fit))))

        tilts = Rotation.from_rotvec(_TILTS, degrees=True).as_matrix()
        pose = best(from_matvec(np.eye(3), shift), tilts * _HEAD_SIZE, self._with_rim(_SKULL))
        sized = best(pose, [size * np.eye(3) for size in _SIZES], self.brain)
        return self._linear(scan, "Affine", sized, self.brain, {4: 60, 2: 20}, sampled=0.3)

    def warp(self, scan: nib.Nifti1Image, affine: np.ndarray) -> Transform:
        """Refine an affine by SyN."""
        stage = """--transform SyN[0.3,3,0] --metric Mattes[template.nii,scan.nii,1,32]
            --convergence [25x25x13,1e-7,8] --shrink-factors 4x2x1 --smoothing-sigmas 2x1x0vox"""
        matrix = self._register(scan, affine, self._with_rim(2), stage)
        warp, inverse = (self.ants.read_warp(f"fit1{name}.nii.gz") for name in ("Warp", "InverseWarp"))
        return Transform(matrix, warp, inverse, self.template.affine)

    def pairs(self, scan: nib.Nifti1Image, source_of: PointMap) -> tuple[np.ndarray, np.ndarray]:
        """Give the registered scan's intensities and the template's, at the voxels where they are compared."""
        points = source_of(apply_affine(self.template.affine, np.argwhere(self._interior)))
        seen = values_at(self.usable, points) > 0.5
        return values_at(scan, points[seen]), voxels(self.template)[self._interior][seen]

    def score(self, scan: nib.Nifti1Image, transform: Transform) -> float:
        """Give the quality score of a finished registration."""
        moved, usable = (
            voxels(carry(one, self.template, transform.native_points, True)) for one in (scan, self.usable)
        )
        return edge_agreement(moved, voxels(self.template), self.brain, usable > 0.5, self._resolution)

    def brain_on(self, grid: nib.Nifti1Image, source_of: PointMap) -> np.ndarray:
        """Carry the template's brain mask to a grid in the scan's space."""
        return voxels(carry(as_image(self.brain, self.template.affine), grid, source_of, linear=True)) >= 0.5

    @property
    def _resolution(self) -> float:
        return self.template.affine[0, 0]

    @cached_property
    def _interior(self) -> np.ndarray:
        return interior(self.brain, self._resolution)

    def _with_rim(self, width: float) -> np.ndarray:
        depth = ndimage.distance_transform_edt(~self.brain)
        return depth < max(1, round(width / self._resolution)) + 0.5

    def _linear(
        self,
        scan: nib.Nifti1Image,
        kind: str,
        start: np.ndarray,
        mask: np.ndarray,
        levels: Mapping[int, int],
        sampled: float,
    ) -> np.ndarray:
        """Fit in at most so many steps on each grid, by its voxel size in mm."""
        steps = "x".join(map(str, levels.values()))
        shrink = "x".join(str(max(1, round(size / self._resolution))) for size in levels)
        blur = "x".join(str(size // 2 - 1) for size in levels)
        stage = f"""--transform {kind}[0.25] --metric Mattes[template.nii,scan.nii,1,16,Regular,{sampled}]
            --convergence [{steps},1e-5,5] --shrink-factors {shrink} --smoothing-sigmas {blur}mm"""
        return self._register(scan, start, mask, stage)

    def _register(self, scan: nib.Nifti1Image, start: np.ndarray, mask: np.ndarray, stage: str) -> np.ndarray:
        """Run one stage, and give the whole of its linear part."""
        self.ants.write(
            template=self.template, scan=scan, mask=as_image(mask, self.template.affine), usable=self.usable
        )
        self.ants.write_matrix("start.mat", start)
        self.ants.run(
            f"""antsRegistration -d 3 --verbose 1 --float 1 --random-seed {self.seed} --use-histogram-matching 0
            --initial-moving-transform start.mat --masks [mask.nii,usable.nii] {stage} --output fit"""
        )
        return self.ants.read_matrix("fit0GenericAffine.mat")


def _correlation_ratio(scan: np.ndarray, template: np.ndarray) -> float:
    """Say how well the scan's intensity predicts the template's. Edges line up only later, after the warp."""
    if scan.size < 10 * _N_BINS:
        return 0.0
    bins = np.searchsorted(np.quantile(scan, np.arange(1, _N_BINS) / _N_BINS), scan)
    means = np.bincount(bins, template) / np.maximum(np.bincount(bins), 1)
    return float(means[bins].std() / template.std())


def _vertex(mask: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Give the point at the top of a head, above its middle."""
    points = apply_affine(affine, np.argwhere(mask))
    top = np.quantile(points[:, 2], 0.998)
    return np.array([*points[points[:, 2] > top - _CAP, :2].mean(axis=0), top])
