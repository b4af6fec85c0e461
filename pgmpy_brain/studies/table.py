"""A table of regions and behaviours as a study."""

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmpy_brain.data.columns import Names, why_not_a_variable
from pgmpy_brain.data.conditions import column_of, matching
from pgmpy_brain.data.identifiers import may_name_an_id
from pgmpy_brain.exceptions import InputError, collected_warnings, listing, warn
from pgmpy_brain.results.account import Account
from pgmpy_brain.studies.cohort import load_atlas
from pgmpy_brain.studies.design import Design, Order, Table, chosen
from pgmpy_brain.studies.docstrings import with_shared_parameters
from pgmpy_brain.studies.study import Preparation, Study

if TYPE_CHECKING:
    from pgmpy_brain.studies.result import Result

# These only prompt a warning: the columns are analysed all the same.
_UNLIKE_A_REGION = re.compile(
    r"age([ _.-].*)?|sex|gender|m/f|educ(ation)?|hand(edness)?|race|lesion[ _.-]?vol(ume)?|site|cent(er|re)|scanner",
    re.IGNORECASE,
)


@with_shared_parameters
def analyze_table(
    table: Table,
    functions: Names,
    covariates: Names = (),
    *,
    where: Names = (),
    order: Order | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    missing: Names = (),
    not_missing: Names = (),
    regions: Names = (),
    overall: Hashable = None,
    atlas: Any = None,
    labels: Any = None,
    **parameters: Any,
) -> Result:
    """Analyse a table of regions and behaviours, as ``pgmpy-brain table`` does.

    Parameters
    ----------
    table : path or pandas.DataFrame
        One row a subject. Columns that have no other part are regions, unless they are IDs, dates or free text.
    %(variables)s
    %(regions)s
    atlas : Atlas, path, str or list, optional
        An atlas that has the regions among its names, for brain figures and maps.
    labels : path, dict or list, optional
        The table that names each atlas's values.
    %(parameters)s

    Returns
    -------
    Result

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> analyze_table(simulate.study("a").table, functions=["Fa", "Fb"]).model.markov_blankets_
    {'Fa': {'R1'}, 'Fb': {'R2'}}
    """
    design = Design.of(functions, covariates, where, order, id_column, sheet, missing, not_missing, regions, overall)
    account = Account(sources=vars(design).copy())
    with collected_warnings() as caught:
        subjects = design.read(table, account)
        rows, (variables, used) = subjects.table, chosen(subjects, design, account)
        names = [name for name in rows.columns if name not in used]
        names = matching(names, design.regions) if design.regions else _likely_regions(rows, names, design, account)
        subjects.check_codes(names)
        account.add_files(table=table)
        drawn = load_atlas(atlas, labels, account)
        if drawn and (absent := [name for name in names if name not in drawn.names.values()]):
            raise InputError(
                f"The atlas has no region named {listing(absent)}. Give its --labels, or choose with --regions."
            )
    account.add_warnings(caught)
    from pgmpy_brain.studies.analysis import analyse, check_parameters  # Slow, so not before a mistake is named.

    check_parameters(parameters)
    measures, preparation = rows.loc[variables.index, names], Preparation("table", design)
    study = Study(measures=measures, variables=variables, preparation=preparation, account=account, atlas=drawn)
    return analyse(study, parameters)


def _likely_regions(table: pd.DataFrame, names: list[str], design: Design, account: Account) -> list[Hashable]:
    choosers, kept = {column_of(text, table.columns) for text in design.where}, list[Hashable]()
    for name in names:
        reason = "empty" if table[name].isna().all() else why_not_a_variable(table[name])
        if reason or name in choosers:
            account.columns_left_out.setdefault(reason or "used to choose subjects", []).append(name)
        else:
            kept.append(name)
    if doubtful := [name for name in kept if _UNLIKE_A_REGION.fullmatch(str(name)) or may_name_an_id(name)]:
        warn(f"Analysed as regions: {listing(doubtful)}. Adjust with --covariate, or choose regions with --regions.")
    return kept
