"""Maps and a table of groups as a study."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.data.columns import complete_rows
from pgmpy_brain.data.reading import read_table
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import cohort
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.proposal import SCREEN
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.results.folder import staged
from pgmpy_brain.studies.account import Account, RecordedWarnings
from pgmpy_brain.studies.cohort import joined_images
from pgmpy_brain.studies.table import Design, behaviour


@dataclass(frozen=True)
class MapsStudy:
    """The maps and variables of the subjects who have them all, with the account of how they were chosen."""

    maps: dict[Hashable, Source]
    functions: pd.DataFrame
    covariates: pd.DataFrame
    account: Account


def maps_study(maps: Sequence[str], table_file: Path, design: Design, in_order: bool) -> MapsStudy:
    """Join maps to a table's rows by subject ID or, if the user says so, by position."""
    account = Account(sources={"maps": [Path(name).name for name in maps], "table": table_file.name, **vars(design)})
    with RecordedWarnings(account):
        table = read_table(table_file, design.id_column)
        images = joined_images(maps, table, in_order, account)
    table = table.loc[list(images)]
    if table.index.name == "row":  # Subjects are then called after their maps.
        images = cohort(maps if maps[1:] else maps[0])
        table = table.set_axis(list(images))
    variables = complete_rows(account.complete(behaviour(table, design, account)[0])).rename_axis("subject")
    chosen, n_functions = {subject: images[subject] for subject in variables.index}, len(design.functions)
    return MapsStudy(chosen, variables.iloc[:, :n_functions], variables.iloc[:, n_functions:], account)


def partitioner(options: Mapping[str, Any], for_network: bool) -> DRP:
    """Make the estimator from the options that a command was given."""
    given = dict(options)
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
    from pgmpy_brain.studies.drp_network import drp_network  # Slow to import, so after the inputs are checked.

    options: dict[str, Any] = {"seed": drp.seed, "n_jobs": drp.n_jobs, "out": out, "account": vars(study.account)}
    found = drp_network(study.maps, study.functions, study.covariates, drp=drp, **options, **model_parameters)
    return study.account.summary(repr(found))


def run_drp(study: MapsStudy, drp: DRP, validation: Mapping[str, Any] | None, out: Path) -> str:
    """Find the cuboids, cross-validate with these options if there are groups, save it all, and give a summary."""
    if study.functions.shape[1] > 1:
        raise InputError("DRP takes one --function at a time. Give --network to analyse several together.")
    with staged(out) as folder:
        with RecordedWarnings(study.account):
            cells = drp.read(study.maps)
            drp.fit(cells, study.functions, study.covariates)
            scores = None
            if validation is not None and drp.classes_:
                scores = drp.cross_validate(cells, study.functions, study.covariates, **validation)
        from pgmpy_brain.studies.drp_output import write_partition  # Slow to import, so after the inputs are read.

        write_partition(drp, study.functions.columns[0], drp.transform(cells), scores, study.account, folder)
    accuracy = [repr(scores)] if scores else [] if drp.classes_ else ["A score has no accuracy: that needs groups."]
    return study.account.summary(drp.summary(), *accuracy)
