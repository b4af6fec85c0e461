"""What the user asked to analyse, and the variables and subjects that this gives from a table."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from pgmpy_brain.data.columns import Names, as_names, check_spelling, check_variables, is_number, mostly_numbers
from pgmpy_brain.data.conditions import column_of, define
from pgmpy_brain.data.files import read_file
from pgmpy_brain.data.subjects import Subjects, choose_subjects
from pgmpy_brain.exceptions import InputError, check_known, listing
from pgmpy_brain.results.account import Account

type Table = str | PathLike[str] | pd.DataFrame
type Order = Mapping[Hashable, Sequence[Any]] | str | Iterable[str]
_MOST_GROUPS = 12  # A column with more values than this may tell subjects or families apart.
_CATEGORICAL = re.compile(r"(?P<name>[^<>!=]+=)?\s*C\((?P<column>.+)\)")


@dataclass(frozen=True)
class Design:
    """The options that say what to analyse. `Design.of` takes them in any form that a user may give."""

    functions: Sequence[Any]
    covariates: Sequence[Any] = ()
    where: Sequence[str] = ()
    regions: Sequence[Any] = ()
    missing: Sequence[Any] = ()
    not_missing: Sequence[Any] = ()
    _: KW_ONLY
    id_column: str | None = None
    sheet: str | None = None
    order: Mapping[Hashable, Sequence[Any]] = field(default_factory=dict)
    overall: Any = None

    @classmethod
    def of(
        cls,
        functions: Names,
        covariates: Names,
        where: Names,
        order: Order | None,
        id_column: str | None,
        sheet: str | None,
        missing: Names,
        not_missing: Names,
        regions: Names = (),
        overall: Hashable = None,
    ) -> Self:
        """Take one value or several for each option that repeats."""
        if not as_names(functions):
            raise InputError("Name at least one function.")
        lists: Any = map(as_names, (functions, covariates, where, regions, missing, not_missing))
        return cls(*lists, id_column=id_column, sheet=sheet, order=_orders(order or {}), overall=overall)

    @property
    def others(self) -> list[Any]:
        """The covariates, and then overall damage unless it is one of them."""
        return [*self.covariates, *([] if self.overall in (None, *self.covariates) else [self.overall])]

    def read(self, source: Table, account: Account, measured: Collection[Hashable] = ()) -> Subjects:
        """Read a table, and apply the conditions. Those on columns that have yet to be ``measured`` wait."""
        options = {name: getattr(self, name) for name in ("id_column", "sheet", "where", "missing", "not_missing")}
        specs = [_without_marker(spec) for spec in (*self.functions, *self.others)]
        subjects = choose_subjects(source, **options, variables=specs, measured=measured)
        account.add_inputs([source])
        account.add_table(subjects.rows)
        return subjects

    def restricted(self, source: Table) -> Self:
        """Keep the options for reading that name one of this table's columns, or none."""
        try:
            table = source if isinstance(source, pd.DataFrame) else read_file(Path(source), self.sheet, None)[0]
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        names = [table.index.name, *table.columns]
        return replace(
            self,
            id_column=self.id_column if self.id_column in names else None,
            where=[text for text in self.where if column_of(text, names) in names],
            missing=[code for code in self.missing if str(code).rpartition("=")[0].strip() in ("", *names)],
        )

    def variables(self, table: pd.DataFrame, specs: Iterable[Any]) -> tuple[pd.DataFrame, list[Hashable]]:
        """Give the variables that these functions or covariates define, and the column that each came from."""
        table = table.copy(deep=False)
        for name in table.columns.intersection(list(self.order)):
            table[name] = _ordered(table[name], self.order[name])
        defined = [_variable(table, spec) for spec in specs]
        columns = [column for column, _ in defined]
        return pd.concat([table[[]], *columns], axis=1), [source for _, source in defined]


def _orders(order: Order) -> dict[Hashable, list[Any]]:
    if isinstance(order, Mapping):
        return {name: list(states) for name, states in order.items()}
    orders: dict[Hashable, list[Any]] = {}
    for text in map(str, as_names(order)):
        name, _, states = (part.strip() for part in text.partition("="))
        if not states:
            raise InputError(f"{text!r} gives no order. Write a column and its states, as in 'grade=mild,severe'.")
        if name in orders:
            raise InputError(f"The order of {name!r} is given twice. Give it once.")
        orders[name] = [state.strip() for state in states.split(",")]
    return orders


def _ordered(column: pd.Series, states: Sequence[Any]) -> pd.Series:
    if len(set(states)) < len(states):
        raise InputError(f"The order of {column.name!r} repeats a state. Name each once.")
    if pd.api.types.is_numeric_dtype(column):
        states = pd.to_numeric(pd.Series(states), errors="coerce").dropna().tolist()
    if len(unlisted := column[~column.isin(states)].dropna().unique()):
        raise InputError(f"The order of {column.name!r} lacks {listing(unlisted)}. List every state, the lowest first.")
    return column.astype(object).astype(pd.CategoricalDtype(states, ordered=True))


def _variable(table: pd.DataFrame, spec: Any) -> tuple[pd.Series, Hashable]:
    if spec in table.columns or not isinstance(spec, str):
        check_known([spec], table.columns)
        return table[spec], spec
    column, source = define(table, plain := _without_marker(spec))
    return (column if plain == spec else column.astype("category").cat.as_unordered()), source


def _without_marker(spec: Any) -> Any:
    coded = isinstance(spec, str) and _CATEGORICAL.fullmatch(spec)
    return (coded["name"] or "") + coded["column"].strip() if coded else spec


def chosen(subjects: Subjects, design: Design, account: Account) -> tuple[pd.DataFrame, set[Hashable]]:
    """Give the functions, covariates and overall damage of the subjects to analyse, and their source columns."""
    for text in design.where:
        hide_subjects(subjects.rows, text, account)
    for spec in (*design.functions, *design.others):
        _hide_in_definition(subjects.rows, spec, account)
    account.leave_out(subjects.left_out)
    account.notes += subjects.notes
    for spec in design.others:
        column = subjects.rows.get(column_of(spec, subjects.rows.columns))
        if column is not None and "==" in str(spec).replace("!=", "==") and not is_number(column):
            account.compared[column.name] = column.dropna().astype(str).unique().tolist()
    with suppress(
        InputError
    ):  # A cell that cannot be read, in a subject who is left out, costs only their description.
        account.eligible = design.variables(subjects.eligible, [*design.functions, *design.others])[0]
    return _variables_of(subjects.table, design, account)


def _variables_of(table: pd.DataFrame, design: Design, account: Account) -> tuple[pd.DataFrame, set[Hashable]]:
    """A subject needs every covariate and one function: any other missing cell costs only itself."""
    check_known(design.order, table.columns)
    variables, sources = design.variables(table, [*design.functions, *design.others])
    for name in variables.columns[variables.columns.duplicated()]:
        raise InputError(f"{name!r} is given twice as a function or covariate. Give each its own name.")
    functions, others = variables.columns[: len(design.functions)], variables.columns[len(design.functions) :]
    made_from = dict(zip(variables.columns, sources, strict=True))
    whole = {made_from[name] for name in others if variables[name].equals(table.get(made_from[name]))}
    for name in functions:
        if made_from[name] in whole:
            raise InputError(
                f"{name!r} is made from {made_from[name]!r}, so with that as a covariate nothing is left for a region "
                "to explain. Analyse it in a run without that covariate."
            )
    for _, column in variables.items():
        check_spelling(column)
    variables = having(variables, variables[functions].notna().any(axis=1), " or ".join(map(str, functions)), account)
    for name in others:
        variables = having(variables, variables[name].notna(), name, account)
    check_variables(variables[[name for name, own in variables.items() if not is_number(own) and own.nunique() > 2]])
    return variables, set(sources)


def having(table: pd.DataFrame, present: pd.Series, what: Hashable, account: Account) -> pd.DataFrame:
    """Keep the subjects for whom a value is present."""
    account.leave_out({f"no value for {what}": table.index[~present]})
    if present.sum() < 2:
        raise InputError(
            f"Only {present.sum()} subjects are left to analyse. The others: {listing(account.subjects_left_out)}."
        )
    return table[present]


def hide_subjects(table: pd.DataFrame, condition: str, account: Account) -> None:
    """Have results withhold the value of a condition that picks subjects by their ID, or by a column as telling."""
    name = column_of(condition, table.columns)
    column = table[name].dropna() if name in table.columns else None
    singles_out = column is not None and (not is_number(column) or bool(re.search("[=!]=", condition)))
    if column is None or (singles_out and column.nunique() > min(_MOST_GROUPS, len(column) / 2)):
        account.reworded[condition] = f"a condition on {name}"


def _hide_in_definition(table: pd.DataFrame, spec: Any, account: Account) -> None:
    """Do the same for a variable such as ``outlier=ID==P07``. Without a name, it would be called by that ID."""
    source = column_of(spec, table.columns)
    if spec in table.columns or not re.search("[<>]|[=!]=", str(spec)):
        return
    is_text = source in table.columns and not is_number(table[source]) and not mostly_numbers(table[source])
    if source != table.index.name and not (is_text and table[source].nunique() > _MOST_GROUPS):
        return
    name = _variable(table, spec)[0].name
    if name == spec:
        raise InputError(f"{spec!r} would put a subject's ID in the report. Give it a name, as in 'Flagged={spec}'.")
    account.reworded[spec] = f"{name}=a condition on {source}"


def eligible(subjects: Subjects, design: Design, measured: Collection[Hashable]) -> Subjects:
    """Choose the subjects as far as the table alone can, so that a mistake shows now and the others are never read."""
    trial = Account(subjects_left_out=subjects.left_out)
    _variables_of(with_placeholders(subjects.table, measured), design, trial)
    return subjects.without(trial.subjects_left_out)


def with_placeholders(table: pd.DataFrame, measured: Collection[Hashable]) -> pd.DataFrame:
    """Add zeros for the columns that the images will give, so that options which name them can be checked now."""
    return table.reindex(columns=list(dict.fromkeys([*table.columns, *measured])), fill_value=0.0)
