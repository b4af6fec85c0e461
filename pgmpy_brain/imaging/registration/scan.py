"""A native-space scan and its registration to a template."""

import tempfile
from collections.abc import Generator, Hashable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from pgmpy_brain.exceptions import InputError, check_known, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import Source, as_image, describe, load_image, resample, voxel_volume, voxels
from pgmpy_brain.imaging.registration.inputs import NativeScan
from pgmpy_brain.imaging.registration.jobs import run_jobs
from pgmpy_brain.imaging.registration.programs import require_ants
from pgmpy_brain.imaging.registration.quality import Quality
from pgmpy_brain.imaging.registration.template import Template
from pgmpy_brain.imaging.registration.tissues import TISSUES
from pgmpy_brain.imaging.registration.transform import Transform, carry

RESOLUTION = 2.0
TISSUE_CHOICES = {name: [name] for name in TISSUES} | {"brain": ["gray", "white"]}


class NormalizedScan:
    """A scan with its registration, as `normalize` gives it. It is held in memory and needs no files.

    Attributes
    ----------
    quality : Quality
        The score of the registration and, if it failed, the problem.
    intracranial_volume : float
        In mm³: the volume of the template's brain mask, scaled by the affine.
    """

    def __init__(self, native: NativeScan, template: Template, result: Path) -> None:
        self.native, self.template, self.key = native, template, result.stem
        with np.load(result) as stored:
            self._arrays = arrays = dict(stored)
        frame, (warp, inverse_warp) = native.frame(), arrays.pop("warps").astype(np.float32)
        self._box = frame @ arrays["box"]
        self.transform = Transform(frame @ arrays["matrix"], warp, inverse_warp, arrays["grid"])
        template_volume = template.working_brain.sum() * voxel_volume(template.working)
        self.intracranial_volume = float(template_volume * np.linalg.det(self.transform.matrix))
        self.quality = Quality(
            float(arrays["score"]), self._coverage(), self._lesion_in_brain(), self.intracranial_volume
        )

    def to_template(self, image: Source, linear: bool = False) -> nib.Nifti1Image:
        """Carry an image from the scan's space to the template's grid.

        Each voxel takes its nearest neighbour's value, so a mask stays binary. Use ``linear`` for intensities.
        """
        return carry(load_image(image), self.template.image, self.transform.native_points, linear)

    def to_native(self, image: Atlas | Source, linear: bool = False) -> nib.Nifti1Image:
        """Carry an atlas, or any image, from template space to the scan's own grid. Labels keep their values."""
        source = load_image(image.image if isinstance(image, Atlas) else image)
        return carry(source, self.native.image, self.transform.template_points, linear)

    @cached_property
    def brain_mask(self) -> nib.Nifti1Image:
        """The brain, with the CSF in and just around it, on the scan's grid."""
        return resample(as_image(self._arrays["brain"], self._box), self.native.image)

    @property
    def segmented(self) -> bool:
        """Whether there are tissue maps, which takes a T1."""
        return "tissues" in self._arrays

    def tissue(self, name: str = "gray") -> nib.Nifti1Image:
        """Give the probability of "gray", "white", "csf" or "brain" (gray and white), on the scan's grid."""
        return resample(self._probability(name), self.native.image, linear=True)

    def ravens(self, tissue: str = "gray") -> nib.Nifti1Image:
        """Give a tissue's density in template space: its sum over a region, times the voxel volume, is native mm³."""
        return self.transform.density(self._probability(tissue), self.template.image)

    def _probability(self, name: str) -> nib.Nifti1Image:
        check_known([name], TISSUE_CHOICES, "tissue")
        if not self.segmented:
            raise InputError(f"{describe(self.native.image)} has no tissue maps. They take a T1, and segment=True.")
        chosen = self._arrays["tissues"][np.isin(TISSUES, TISSUE_CHOICES[name])]
        return as_image((chosen.sum(axis=0, dtype=np.float32) / 255).clip(max=1), self._box)

    def _coverage(self) -> float:
        brain = apply_affine(self.template.working.affine, np.argwhere(self.template.working_brain))
        # By the affine alone: the warp would squeeze the template into whatever the scan shows.
        indices = apply_affine(np.linalg.inv(self.native.image.affine) @ self.transform.matrix, brain).round()
        return float(((indices >= 0) & (indices < self.native.image.shape)).all(axis=1).mean())

    def _lesion_in_brain(self) -> float:
        lesioned = voxels(self.native.lesion) > 0
        return float(voxels(self.brain_mask)[lesioned].mean()) if lesioned.any() else 1.0


def normalize(
    scan: Source,
    lesion: Source | None = None,
    *,
    template: Source | None = None,
    segment: bool = True,
    resolution: float = RESOLUTION,
    seed: int = 0,
    cache: str | PathLike[str] | None = None,
) -> NormalizedScan:
    """Register a scan to a template, find its brain and, for a T1, its tissues. Needs ANTs on PATH.

    Parameters
    ----------
    scan : path or nibabel image
        A T1, T2 or CT (in Hounsfield units) of the head, with or without the skull.
    lesion : path or nibabel image, optional
        A mask in the scan's space. It is left out of the registration's cost and of the tissue maps.
    template : path or nibabel image, optional
        A T1 that is 0 outside the brain. By default, nilearn's MNI template.
    segment : bool
        Whether to segment a T1 into tissues and refine its warp for RAVENS maps. A lesion study can save that time.
    resolution : float
        The voxel size, from 1 to 4 mm, at which the registration works. A segmented T1's is refined at half of it,
        or at 1 mm if that is more.
    seed : int
        The same seed gives the same result.
    cache : path, optional
        A folder that keeps the result for the next call with the same content and settings.

    Returns
    -------
    NormalizedScan
        With a warning if the registration fails its quality check.

    Examples
    --------
    >>> scan = normalize("T1.nii.gz", lesion="lesion.nii.gz")  # doctest: +SKIP
    >>> scan.to_template("lesion.nii.gz").to_filename("lesion_mni.nii.gz")  # doctest: +SKIP
    >>> gray = scan.ravens("gray")  # doctest: +SKIP
    """
    require_ants()
    target = Template.load(template, resolution)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory()) if cache is None else cache
        ((_, result),) = normalize_each({0: (scan, lesion)}, target, Path(folder), segment, seed, n_jobs=1)
    if isinstance(result, InputError):
        raise result
    if problem := result.quality.problem:
        warn(f"{describe(scan)} failed the quality check: {problem}. Check the scan, its header and any lesion mask.")
    return result


def normalize_each(
    subjects: Mapping[Hashable, tuple[Source, Source | None]],
    template: Template,
    cache: Path,
    segment: bool,
    seed: int,
    n_jobs: int | None,
) -> Generator[tuple[Hashable, NormalizedScan | InputError]]:
    """Yield each subject, given as a scan and a lesion, with its result or its error, as they finish."""
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Registrations cannot be kept in {cache}: {error.strerror}. Choose another folder.") from None
    unreadable: dict[Hashable, InputError] = {}

    def jobs() -> Iterator[tuple[tuple[Hashable, NativeScan], dict[str, Any]]]:
        for subject, sources in subjects.items():
            try:
                native = NativeScan.load(*sources)
            except InputError as error:
                unreadable[subject] = InputError(str(error))  # Its traceback would hold on to the image.
            else:
                yield (subject, native), native.job(template, segment, seed)

    with closing(run_jobs(jobs(), cache, n_jobs)) as results:
        for (subject, native), result in results:
            if isinstance(result, InputError):
                name = describe(native.image)
                yield subject, InputError(f"{name} could not be registered ({result}). Check that it shows a head.")
            else:
                yield subject, NormalizedScan(native, template, result)
    yield from unreadable.items()
