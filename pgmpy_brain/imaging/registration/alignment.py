"""Registration by mutual information: a search for the head's pose, an affine, then a diffeomorphic warp.

The cost counts only the template's brain and a thin rim, so the skull need not be stripped first.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from pgmpy_brain.imaging.registration.quality import correlation_ratio, interior

Image: TypeAlias = Any  # an ANTs image
_TILTS = np.vstack([np.zeros(3), 30 * np.eye(3), -30 * np.eye(3)])  # degrees
_HEAD_SIZE = 0.93  # Most brains are smaller than an average template.
_CAP = 130  # mm below the vertex. Lower down, how much neck there is depends on the scan.


@dataclass(frozen=True)
class Aligner:
    """Registers scans to a template. ``usable`` is where a scan counts in the cost; transforms are lists of files."""

    template: Image
    brain: Image
    usable: Image
    seed: int

    def affine(self, scan: Image, head: Image) -> list[str]:
        """Fit a similarity from each of several poses, and an affine from the one that matches best."""
        import ants

        centre = np.array(ants.get_center_of_mass(self.brain))
        shift = _vertex(head) - _vertex(self.brain)
        poses = []
        for tilt in Rotation.from_rotvec(_TILTS, degrees=True).as_matrix():
            start = ants.create_ants_transform(matrix=tilt * _HEAD_SIZE, center=centre, translation=shift)
            ants.write_transform(start, "start.mat")
            poses.append(self._linear(scan, "Similarity", ["start.mat"], (8, 6), sampled=0.5))
        best = max(poses, key=lambda pose: self.score(scan, pose))
        return self._linear(scan, "Affine", best, (4, 2), sampled=0.25)

    def warp(self, scan: Image, affine: list[str]) -> tuple[list[str], list[str]]:
        """Refine an affine by SyN. Give the transforms to the template, and those back."""
        found = self._register(scan, "SyNOnly", affine, reg_iterations=(40, 30, 20))
        return found["fwdtransforms"], found["invtransforms"]

    def pairs(self, scan: Image, transforms: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Give the registered scan's intensities and the template's, at the voxels where they are compared."""
        import ants

        moved, usable = (ants.apply_transforms(self.template, one, transforms).numpy() for one in (scan, self.usable))
        compared = interior(self.brain.numpy() > 0, self.template.spacing[0]) & (usable > 0.5)
        return moved[compared], self.template.numpy()[compared]

    def score(self, scan: Image, transforms: list[str]) -> float:
        """Give the quality score of a registration."""
        return correlation_ratio(*self.pairs(scan, transforms))

    def brain_on(self, grid: Image, inverse: list[str]) -> Image:
        """Carry the template's brain mask to a grid in the scan's space."""
        import ants

        is_matrix = [name.endswith(".mat") for name in inverse]
        return (ants.apply_transforms(grid, self.brain, inverse, whichtoinvert=is_matrix) >= 0.5).clone("float")

    def _linear(self, scan: Image, kind: str, start: list[str], grids: tuple[int, int], sampled: float) -> list[str]:
        shrink = tuple(max(1, round(size / self.template.spacing[0])) for size in grids)
        levels = {"aff_shrink_factors": shrink, "aff_smoothing_sigmas": tuple(factor // 2 for factor in shrink)}
        found = self._register(scan, kind, start, aff_iterations=(60, 30), aff_random_sampling_rate=sampled, **levels)
        return found["fwdtransforms"]

    def _register(self, scan: Image, kind: str, start: list[str], **options: Any) -> dict[str, Any]:
        import ants

        masks = {"mask": ants.morphology(self.brain, "dilate", 1), "moving_mask": self.usable, "mask_all_stages": True}
        return ants.registration(self.template, scan, kind, start, random_seed=self.seed, **masks, **options)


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
