"""Run ANTs' programs, and pass them images and transforms as files."""

import os
import shutil
import subprocess
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec
from scipy.io import loadmat, savemat

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.images import as_image, voxels

PROGRAMS = ("antsRegistration", "N4BiasFieldCorrection", "Atropos")
_ONE_THREAD = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}  # With more, sums depend on timing.
_FLIP = np.diag([-1, -1, 1, 1])  # ITK undoes this on reading a header, so its transforms are in our coordinates.
_AFFINE = "AffineTransform_float_3_3"
_LAST_LINES = 4  # of a failed program's output, where it says why


def require_ants() -> None:
    """Give the install command if ANTs is missing."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        raise InputError(
            f"Native-space scans need ANTs, and {missing[0]} is not on PATH. "
            "Install it with: micromamba install -c conda-forge ants"
        )


def ants_version() -> str:
    """Give the version of the ANTs on PATH."""
    return Ants(Path()).run("antsRegistration --version").partition("\n")[0].removeprefix("ANTs Version: ")


@dataclass(frozen=True)
class Ants:
    """ANTs at work in ``folder``, until ``stop`` is set.

    Files go by their bare names, since ANTs misreads a path with a comma or a bracket.
    """

    folder: Path
    stop: Event = field(default_factory=Event)

    def run(self, command: str) -> str:
        """Run a program on one thread and give its output. Most say why they fail only with ``--verbose 1``."""
        program, *_ = arguments = command.split()
        with subprocess.Popen(
            arguments,
            cwd=self.folder,
            env=os.environ | _ONE_THREAD,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            output = None
            while output is None:
                if self.stop.is_set():
                    process.kill()
                    raise CancelledError
                with suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=0.1)
        if code := process.returncode:
            ending = f"signal {-code}" if code < 0 else f"code {code}"
            said = [line.strip() for line in output.splitlines() if line.strip()][-_LAST_LINES:]
            raise InputError(f"{program} ended with {ending}: {' '.join(said) or 'no message'}")
        return output

    def write(self, **images: nib.Nifti1Image) -> None:
        """Save each image as its name and ``.nii``."""
        for name, image in images.items():
            nib.save(as_image(voxels(image), _FLIP @ image.affine), self.folder / f"{name}.nii")

    def read(self, name: str) -> np.ndarray:
        """Give the values of an image that a program wrote."""
        return nib.Nifti1Image.from_filename(self.folder / name, mmap=False).get_fdata(dtype=np.float32)

    def read_warp(self, name: str) -> np.ndarray:
        """Give a displacement field, with its three components first."""
        return np.moveaxis(self.read(name)[:, :, :, 0], -1, 0)

    def write_matrix(self, name: str, matrix: np.ndarray) -> None:
        """Save a 4 x 4 matrix as an ITK affine."""
        parameters = {_AFFINE: np.append(matrix[:3, :3], matrix[:3, 3]), "fixed": np.zeros(3)}
        savemat(self.folder / name, parameters, format="4", oned_as="column")

    def read_matrix(self, name: str) -> np.ndarray:
        """Give an ITK affine, which turns about a centre, as a 4 x 4 matrix."""
        stored = loadmat(self.folder / name, squeeze_me=True)
        linear, shift, centre = stored[_AFFINE][:9].reshape(3, 3), stored[_AFFINE][9:], stored["fixed"]
        return from_matvec(linear.astype(float), shift + centre - linear @ centre)
