"""Registration by mutual information: a search for the head's pose, an affine, then a diffeomorphic warp.

The cost counts only the template's brain and a thin rim, so the skull need not be stripped first.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from pgmpy_brain.imaging.registration.quality import edge_agreement, interior

Image: TypeAlias = Any  # an ANTs image
_TILTS = np.vstack([np.zeros(3), 30 * np.eye(3), -30 * np.eye(3)])  # degrees
_HEAD_SIZE = 0.93  # Most brains are smaller than an average template.
_SIZES = (0.84, 0.9, 0.95, 1, 1.05, 1.1)
_SKULL = 8  # mm around the brain. Counting them draws a pose in from much farther off.
_START = "start.mat"
_N_BINS = 32
_CAP = 130  # mm below the vertex. Lower down, how much neck there is depends on the scan.


@dataclass(frozen=True)
class Aligner:
    """Registers scans to a template. ``usable`` is where a scan counts in the cost; transforms are lists of files."""

    template: Image
    brain: Image
    usable: Image
    seed: int

    def affine(self, scan: Image, head: Image) -> list[str]:
        """Find the head's pose and then its size, each from the best of several starts, and then an affine.

        The size is never free on a coarse grid, where the template's brain would grow to fit a T2's scalp.
        """
        import ants

        centre = np.array(ants.get_center_of_mass(self.brain))
        shift = _vertex(head) - _vertex(self.brain)

        def best(pose: np.ndarray, changes: Iterable[np.ndarray], mask: Image) -> list[str]:
            fits = []
            for change in changes:
                start = pose @ from_matvec(change, centre - change @ centre)
                ants.write_transform(ants.create_ants_transform(matrix=start[:3, :3], translation=start[:3, 3]), _START)
                fits.append(self._linear(scan, "Rigid", [_START], mask, {8: 100}, sampled=1))
            return max(fits, key=lambda fit: _correlation_ratio(*self.pairs(scan, fit)))

        tilts = Rotation.from_rotvec(_TILTS, degrees=True).as_matrix()
        (pose,) = best(from_matvec(np.eye(3), shift), tilts * _HEAD_SIZE, self._with_rim(_SKULL))
        sized = best(read_matrix(pose), [size * np.eye(3) for size in _SIZES], self.brain)
        return self._linear(scan, "Affine", sized, self.brain, {4: 60, 2: 20}, sampled=0.3)

    def warp(self, scan: Image, affine: list[str]) -> tuple[list[str], list[str]]:
        """Refine an affine by SyN. Give the transforms to the template, and those back."""
        found = self._register(scan, "SyNOnly", affine, self._with_rim(2), reg_iterations=(40, 30, 20))
        return found["fwdtransforms"], found["invtransforms"]

    def pairs(self, scan: Image, transforms: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Give the registered scan's intensities and the template's, at the voxels where they are compared."""
        moved, seen = self._moved(scan, transforms)
        compared = interior(self.brain.numpy() > 0, self.template.spacing[0]) & seen
        return moved[compared], self.template.numpy()[compared]

    def score(self, scan: Image, transforms: list[str]) -> float:
        """Give the quality score of a finished registration."""
        moved, seen = self._moved(scan, transforms)
        return edge_agreement(moved, self.template.numpy(), self.brain.numpy() > 0, seen, self.template.spacing[0])

    def brain_on(self, grid: Image, inverse: list[str]) -> Image:
        """Carry the template's brain mask to a grid in the scan's space."""
        import ants

        is_matrix = [name.endswith(".mat") for name in inverse]
        return (ants.apply_transforms(grid, self.brain, inverse, whichtoinvert=is_matrix) >= 0.5).clone("float")

    def _with_rim(self, width: float) -> Image:
        import ants

        return ants.morphology(self.brain, "dilate", max(1, round(width / self.template.spacing[0])))

    def _moved(self, scan: Image, transforms: list[str]) -> tuple[np.ndarray, np.ndarray]:
        import ants

        moved, usable = (ants.apply_transforms(self.template, one, transforms).numpy() for one in (scan, self.usable))
        return moved, usable > 0.5

    def _linear(
        self, scan: Image, kind: str, start: list[str], mask: Image, levels: Mapping[int, int], sampled: float
    ) -> list[str]:
        """Fit in at most so many steps on each grid, by its voxel size in mm."""
        shrink = tuple(max(1, round(size / self.template.spacing[0])) for size in levels)
        blur = tuple(size // 2 - 1 for size in levels)
        pyramid = {"aff_shrink_factors": shrink, "aff_smoothing_sigmas": blur, "smoothing_in_mm": True}
        found = self._register(
            scan,
            kind,
            start,
            mask,
            aff_iterations=tuple(levels.values()),
            aff_random_sampling_rate=sampled,
            aff_sampling=16,
            **pyramid,
        )
        return found["fwdtransforms"]

    def _register(self, scan: Image, kind: str, start: list[str], mask: Image, **options: Any) -> dict[str, Any]:
        import ants

        masks = {"mask": mask, "moving_mask": self.usable, "mask_all_stages": True}
        return ants.registration(self.template, scan, kind, start, random_seed=self.seed, **masks, **options)


def _correlation_ratio(scan: np.ndarray, template: np.ndarray) -> float:
    """Say how well the scan's intensity predicts the template's. Edges line up only later, after the warp."""
    if scan.size < 10 * _N_BINS:
        return 0.0
    bins = np.searchsorted(np.quantile(scan, np.arange(1, _N_BINS) / _N_BINS), scan)
    means = np.bincount(bins, template) / np.maximum(np.bincount(bins), 1)
    return float(means[bins].std() / template.std())


def _vertex(mask: Image) -> np.ndarray:
    """Give the point at the top of a head, above its middle."""
    points = np.argwhere(mask.numpy()) * mask.spacing + mask.origin
    top = np.quantile(points[:, 2], 0.998)
    return np.array([*points[points[:, 2] > top - _CAP, :2].mean(axis=0), top])


def read_matrix(path: str) -> np.ndarray:
    """Read an ANTs affine, which turns about a centre, as a 4 x 4 matrix."""
    import ants

    transform = ants.read_transform(path)
    linear, centre = transform.parameters[:9].reshape(3, 3), transform.fixed_parameters
    return from_matvec(linear, transform.parameters[9:] + centre - linear @ centre)


def read_warp(path: str) -> np.ndarray:
    """Read an ANTs displacement field, with its three components first."""
    import ants

    return np.moveaxis(ants.image_read(path).numpy(), -1, 0)
