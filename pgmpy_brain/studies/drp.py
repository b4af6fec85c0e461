"""Maps and a table of groups as a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import cohort
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.variables import matched
from pgmpy_brain.imaging.subjects import join_subjects, order_note
from pgmpy_brain.storage.folder import staged
from pgmpy_brain.studies.drp_network import SCREEN, drp_network
from pgmpy_brain.studies.drp_output import write_partition
from pgmpy_brain.studies.measures import RecordedWarnings
from pgmpy_brain.studies.table import Design, behaviour
from pgmpy_brain.tables.reading import read_table


@dataclass(frozen=True)
class MapsStudy:
    """The maps and variables of the subjects who have them all, with the account of how they were chosen."""

    maps: Any
    functions: pd.DataFrame
    covariates: pd.DataFrame
    account: dict[str, Any]

    def summary(self) -> list[str]:
        """Say how maps and rows were joined, and who was left out."""
        left_out = self.account["subjects_left_out"].items()
        lines = [f"Subjects left out, {reason}: {len(ids)} ({listing(ids, 3)})" for reason, ids in left_out]
        return [*self.account["notes"], *lines]


def maps_study(maps: Sequence[str], table_file: Path, design: Design, in_order: bool) -> MapsStudy:
    """Join maps to a table's rows by subject ID or, if the user says so, by position."""
    images, table = cohort(maps[0] if len(maps) == 1 else maps), read_table(table_file, design.id_column)
    joined, left_out = join_subjects(images, table, in_order=in_order)
    notes = [order_note(images)] if in_order else []
    if table.index.name == "row":  # Subjects are then called after their maps.
        joined, table = images, table.set_axis(list(images))
    variables, _, unmet = behaviour(table.loc[list(joined)], design)
    chosen, variables, incomplete = matched({subject: joined[subject] for subject in variables.index}, variables)
    sources = {"maps": [Path(name).name for name in maps], "table": table_file.name, **vars(design)}
    account = {"sources": sources, "subjects_left_out": left_out | unmet | incomplete, "notes": notes}
    n_functions = len(design.functions)
    return MapsStudy(chosen, variables.iloc[:, :n_functions], variables.iloc[:, n_functions:], account)


def partitioner(options: Mapping[str, Any], for_network: bool) -> DRP:
    """Make the estimator from a command's options, in which None stands for the default."""
    given = {name: value for name, value in options.items() if value is not None}
    labels = given.pop("labels", None)
    if "atlas" in given:
        given["atlas"] = Atlas.load(given["atlas"], labels)
    elif labels:
        raise InputError("--labels names the regions of an atlas. Give --atlas too.")
    screen = for_network and given.get("correction") != "fwer"
    if given.get("correction") == "none":
        given["correction"] = None
    return DRP(**(SCREEN if screen else {}) | given)


def run_network(study: MapsStudy, drp: DRP, model_parameters: Mapping[str, Any], out: Path) -> str:
    """Propose cuboids, fit the network, save it all, and give a summary."""
    options: dict[str, Any] = {"seed": drp.seed, "n_jobs": drp.n_jobs, "out": out, "account": study.account}
    found = drp_network(study.maps, study.functions, study.covariates, drp=drp, **options, **model_parameters)
    return "\n".join([*study.summary(), repr(found)])


def run_drp(study: MapsStudy, drp: DRP, validation: Mapping[str, Any] | None, out: Path) -> str:
    """Find the cuboids, cross-validate with these options if there are groups, save it all, and give a summary."""
    if study.functions.shape[1] > 1:
        raise InputError("DRP takes one --function at a time. Give --network to analyse several together.")
    with staged(out) as folder:
        with RecordedWarnings() as warned:  # The report must say, for one, which side is left.
            cells = drp.read(study.maps)
            drp.fit(cells, study.functions, study.covariates)
            scores = None
            if validation is not None and drp.classes_:
                scores = drp.cross_validate(cells, study.functions, study.covariates, **validation)
        account = study.account | {"warnings": [text for section in warned for text in section.warnings]}
        write_partition(drp, study.functions.columns[0], drp.transform(cells), scores, account, folder)
    accuracy = [repr(scores)] if scores else [] if drp.classes_ else ["A score has no accuracy: that needs groups."]
    return "\n".join([*study.summary(), drp.summary(), *accuracy])
