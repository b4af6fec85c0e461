"""A table file as a study: who is in it, and which column is what."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmpy_brain.data.columns import check_spelling, is_site_name, why_not_a_variable
from pgmpy_brain.data.conditions import define, matching, where
from pgmpy_brain.data.reading import read_table
from pgmpy_brain.data.writing import write_table
from pgmpy_brain.exceptions import InputError, listing, warn
from pgmpy_brain.results.folder import staged
from pgmpy_brain.studies.account import Account, RecordedWarnings

if TYPE_CHECKING:
    from nibabel import Nifti1Image

    from pgmpy_brain.imaging import Atlas, RegionStates

_NO_REGION = re.compile(r"age([ _.-].*)?|sex|gender|m/f|educ(ation)?|hand(edness)?|race|lesion[ _.-]?vol(ume)?", re.I)


@dataclass(frozen=True)
class Design:
    """The options that say what to analyse, as the user typed them."""

    functions: Sequence[str]
    covariates: Sequence[str] = ()
    where: Sequence[str] = ()
    regions: Sequence[str] = ()
    id_column: str | None = None


@dataclass
class Study(Account):
    """A table that is ready for the model, with the account of how it was made."""

    table: pd.DataFrame
    functions: list[Hashable]
    regions: list[Hashable]
    covariates: list[Hashable]
    damage: str | None = "high"
    atlas: Atlas | None = None  # whose names are the regions, for brain maps
    template: Path | None = None  # the T1 in whose space the atlas lies, where that is not MNI152
    overlap: Nifti1Image | None = None  # how many subjects have each voxel lesioned
    measures: pd.DataFrame | None = None  # the loads or volumes that ``states`` cut into the table's regions
    states: RegionStates | None = None  # unfitted, so that cross-validation can refit it

    def run(self, settings: Mapping[str, Any], out: Path) -> str:
        """Analyse the study into the folder ``out``, and give the summary."""
        with staged(out) as folder:
            # The model and the figures take seconds to import, which a mistake in the inputs should not wait for.
            from pgmpy_brain.studies.analysis import analyse

            for name, table in self.tables.items():
                write_table(table, folder / name)
            if self.overlap is not None:
                self.overlap.to_filename(folder / "lesion_overlap.nii.gz")
            return self.summary(analyse(self, settings, folder).summary())


def behaviour(table: pd.DataFrame, design: Design, account: Account) -> tuple[pd.DataFrame, set[str]]:
    """Give the functions and covariates of the chosen subjects, and the columns that they came from."""
    for text in design.where:
        kept = where(table, [text])
        account.leave_out({f"does not meet {text}": table.index.difference(kept.index, sort=False)})
        table = kept
    defined = [define(table, text) for text in (*design.functions, *design.covariates)]
    variables = pd.concat([column for column, _ in defined], axis=1)
    for name in variables.columns[variables.columns.duplicated()]:
        raise InputError(f"{name!r} is given twice as a function or covariate. Give each its own name.")
    whole = {source for column, source in defined[len(design.functions) :] if column.equals(table.get(source))}
    for column, source in defined[: len(design.functions)]:
        if source in whole:
            raise InputError(
                f"{column.name!r} is made from {source!r}, so with that as a covariate nothing is left for a region "
                "to explain. Analyse it in a run without that covariate."
            )
    return variables, {source for _, source in defined}


def assemble(regions: pd.DataFrame, variables: pd.DataFrame, n_functions: int, account: Account) -> Study:
    """Put regions beside the output of `behaviour`, for its subjects. The study shares the account's lists."""
    for name in regions.columns.intersection(variables.columns):
        raise InputError(f"{name!r} names both a region and a function or covariate. Give the latter another name.")
    names = list(variables.columns)
    table = pd.concat([regions.loc[variables.index], variables], axis=1)
    for _, column in table.items():
        check_spelling(column)
    return Study(table, names[:n_functions], list(regions.columns), names[n_functions:], **vars(account))


def table_study(path: Path, design: Design) -> Study:
    """Read a table whose other columns are regions, unless they are IDs, dates, free text or empty."""
    account = Account(sources={"table": path.name, **vars(design)})
    with RecordedWarnings(account):
        table = read_table(path, design.id_column)
        variables, sources = behaviour(table, design, account)
        names = [name for name in table.columns if name not in sources]
        names = matching(names, design.regions) if design.regions else _likely_regions(table, names, design, account)
    return assemble(table[names], variables, len(design.functions), account)


def _likely_regions(table: pd.DataFrame, names: list[str], design: Design, account: Account) -> list[Hashable]:
    choosers, kept = {define(table, text)[1] for text in design.where}, list[Hashable]()
    for name in names:
        reason = "empty" if table[name].isna().all() else why_not_a_variable(table[name])
        if reason or name in choosers:
            account.columns_left_out.setdefault(reason or "used to choose subjects", []).append(name)
        else:
            kept.append(name)
    if doubtful := [name for name in kept if _NO_REGION.fullmatch(str(name)) or is_site_name(name)]:
        warn(f"Analysed as regions: {listing(doubtful)}. Adjust with --covariate, or choose regions with --regions.")
    return kept
