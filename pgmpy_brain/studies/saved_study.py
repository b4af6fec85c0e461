"""study.json: what a result holds beside its model, so that its folder alone can predict for new subjects."""

import gzip
import io
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.atlas import Atlas, merge_regions
from pgmpy_brain.imaging.images import as_image
from pgmpy_brain.imaging.states import RegionStates
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.imaging.tracts.picture import with_bundles
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.files import ATLAS_FILE, STUDY_FILE, TRACTS_FILE
from pgmpy_brain.results.findings import Findings, Part
from pgmpy_brain.results.saved_model import FORMAT_VERSION
from pgmpy_brain.results.values import restore
from pgmpy_brain.studies.design import Design
from pgmpy_brain.studies.study import Preparation

_ACCOUNT = ("subjects_left_out", "subject_notes", "columns_left_out", "notes", "remarks", "warnings", "compared")


def plain_study(findings: Findings, preparation: Preparation | None) -> dict[str, Any]:
    """Give the study as values that JSON can hold. Its images and atlas have files of their own."""
    study = {
        "account": {name: getattr(findings.account, name) for name in _ACCOUNT},
        "tables": findings.tables,
        "summary": [line for part in findings.parts for line in part.summary],
        "subjects": list(findings.subjects),
        "template": findings.template and _plain_image(findings.template),
    }
    if preparation is None:
        return study
    own = {"design": vars(preparation.design), "states": preparation.states and vars(preparation.states)}
    return study | {"preparation": {"kind": preparation.kind, "steps": preparation.steps} | own}


def restored_study(folder: Path, files: Mapping[str, bytes]) -> dict[str, Any]:
    """Give the fields of the result that a folder's files hold, but for its model."""
    try:
        images = {
            name.removesuffix(".nii.gz"): nib.Nifti1Image.from_bytes(gzip.decompress(content))
            for name, content in files.items()
            if name.endswith(".nii.gz")
        }
        if STUDY_FILE not in files:  # As a model saves itself, and as in format 1.
            tables = {
                name.removesuffix(".tsv"): pd.read_csv(io.BytesIO(content), sep="\t", converters={0: str})
                for name, content in files.items()
                if name.endswith(".tsv")
            }
            return {"parts": [Part(tables=tables, images=images)]}
        content = json.loads(files[STUDY_FILE])
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a later version. Upgrade pgmpy-brain.")
        study = restore(content["study"])
        atlas = Atlas.open(folder / ATLAS_FILE) if ATLAS_FILE in files else None
        tracts = Tracts.open(folder / TRACTS_FILE) if TRACTS_FILE in files else None
        preparation = _preparation(study["preparation"], atlas, tracts) if "preparation" in study else None
        atlas = with_bundles(atlas, tracts) if tracts else atlas
        groups = preparation and preparation.steps.get("groups")
        return {
            "account": Account(**study["account"]),
            "parts": [Part(tables=study["tables"], images=images, summary=study["summary"])],
            "subjects": study["subjects"],
            "template": study["template"] and as_image(*study["template"]),
            "atlas": merge_regions(atlas, groups) if atlas and groups else atlas,
            "preparation": preparation,
        }
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"A file in {folder} is damaged. Run the analysis again.") from error


def _preparation(saved: dict[str, Any], atlas: Atlas | None, tracts: Tracts | None) -> Preparation:
    states = RegionStates() if saved["states"] else None
    if states is not None:
        states.__dict__.update(saved["states"])
    return Preparation(saved["kind"], Design(**saved["design"]), saved["steps"], atlas, states, tracts)


def _plain_image(image: nib.Nifti1Image) -> list[Any]:
    return [np.asarray(image.dataobj), image.affine]
