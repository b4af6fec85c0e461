"""A study's result as users meet it: what was found, its folder, and predictions for new subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from pgmpy_brain.data.columns import Names, as_names
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.model import BrainBehaviorModel
from pgmpy_brain.results.files import ATLAS_FILE, TRACTS_FILE, save, save_again
from pgmpy_brain.results.findings import Findings
from pgmpy_brain.results.folder import read_folder
from pgmpy_brain.results.saved_model import FILE_NAME
from pgmpy_brain.studies.design import Design, Table
from pgmpy_brain.studies.prediction import from_maps, model_table, read_new
from pgmpy_brain.studies.saved_study import plain_study, restored_study
from pgmpy_brain.studies.study import Preparation


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Findings):
    """What `analyze_lesions`, `analyze_volumes`, `analyze_table` or `analyze_maps` found, or `load` read.

    Attributes
    ----------
    model : BrainBehaviorModel or None
        The fitted model. Lesions have one only with an atlas or tracts, and DRP only if it was analysed as a network.
    tables : dict
        The measures and the checks as DataFrames, by the names of their files: ``"loads"``, ``"cross_prediction"``, ...
    images : dict
        The images, likewise: ``"lesion_overlap"``, ``"inclusion_naming"``, ...
    atlas : Atlas or None
        The atlas whose names are the model's regions.
    account : Account
        The ``notes``, ``warnings``, ``subjects_left_out`` and ``columns_left_out`` of the steps before the model.

    Examples
    --------
    >>> from pgmpy_brain import analyze_table, simulate
    >>> result = analyze_table(simulate.study("a").table, functions=["Fa", "Fb"])
    >>> result.tables["stability"]["blanket"].tolist()
    [('R1',), ('R2',)]
    """

    model: BrainBehaviorModel | None = None
    preparation: Preparation | None = None
    loaded_files: Mapping[str, bytes] = field(default_factory=dict)

    def summary(self) -> str:
        """Say what was done and left out, and then what was found."""
        found = [] if self.model is None else [self.model.summary()]
        return "\n".join([*self.account.summary(), *found, *(line for part in self.parts for line in part.summary)])

    def __repr__(self) -> str:
        return self.summary()

    def save(self, out: str | PathLike[str], *, slices: Sequence[float] | None = None, surface: bool = False) -> None:
        """Write the files that the command writes.

        Parameters
        ----------
        out : path
            A folder. The last results in it are replaced, and no other file. If writing fails they are left whole.
        slices : list of float, optional
            The heights (z, in mm) of the slices in the figures. By default they pass through the findings.
        surface : bool, default False
            Also draw the findings on the cortical surface, which takes seconds.
        """
        if self.loaded_files and (surface or slices is not None):
            raise InputError("A loaded result is saved as it was. Draw other views with pgmpy_brain.report's plots.")
        if self.loaded_files:
            save_again(self.loaded_files, out)
        else:
            atlas, tracts = (self.preparation.atlas, self.preparation.tracts) if self.preparation else (None, None)
            kept = {ATLAS_FILE: atlas if tracts else atlas or self.atlas, TRACTS_FILE: tracts}
            save(self, out, plain_study(self, self.preparation), kept, slices, surface)

    def predict(
        self,
        inputs: Any,
        behavior: Table | None = None,
        *,
        id_column: str | None = None,
        sheet: str | None = None,
        missing: Names = (),
        not_missing: Names = (),
        in_order: bool = False,
        scans: Any = None,
        cache: Any = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Predict every function for new subjects, whose inputs are prepared as the study's were.

        Parameters
        ----------
        inputs : path, pandas.DataFrame, list or dict
            What the study was given: masks, volumes, maps or a table. A table of loads or means may stand for images.
        behavior : path or pandas.DataFrame, optional
            The new subjects' covariates, where ``inputs`` does not hold them.
        id_column, sheet : str, optional
            The column of subject IDs, if it has an unusual name; the sheet to read from a workbook.
        missing, not_missing : list, optional
            Codes for a missing value, and values that only look like one, beside those that the study declared.
        in_order : bool, default False
            Take the images in the order of the rows of ``behavior``, and ignore IDs.
        scans : folder, pattern, list or dict, optional
            The scans that masks were drawn on, to register them by.
        cache : path, optional
            A folder for registered scans. By default they are not kept.
        n_jobs : int, optional
            Workers; by default all cores.

        Returns
        -------
        pandas.DataFrame
            One row a subject. A function ``f`` has the columns ``f``, and ``f_low`` and ``f_high`` for its 95%
            interval; for a yes/no one that is of ``f_probability``, whose state is in ``f_probability_of``.

        Examples
        --------
        >>> from pgmpy_brain import analyze_table, simulate
        >>> result = analyze_table(simulate.study("a").table, functions=["Fa", "Fb"])
        >>> result.predict(pd.DataFrame({"R1": [0, 1], "R2": [0, 0]}))["Fa"].tolist()
        [0, 1]
        """
        model, preparation = self.model, self.preparation
        if model is not None:  # One that was saved alone takes its own columns.
            preparation = preparation or Preparation("table", Design([], as_names(model.covariates)))
        elif preparation is None or not preparation.only_maps:
            raise InputError("These results have no model to predict with. For maps, analyse them with --network.")
        reading = Design(
            (), missing=as_names(missing), not_missing=as_names(not_missing), id_column=id_column, sheet=sheet
        )
        seed = preparation.steps["seed"] if model is None else model.seed
        registration = {"template": self.template, "seed": seed, "cache": cache, "n_jobs": n_jobs}
        new = read_new(preparation, inputs, behavior, reading, in_order, scans, registration)
        if model is None:
            return from_maps(preparation, *new, self.account.compared)
        return model.predict(model_table(model, preparation, *new, self.account.compared), intervals=True)


def load(folder: str | PathLike[str]) -> Result:
    """Read a result from its folder. Nothing is refitted, and no code is run.

    Parameters
    ----------
    folder : path
        From `Result.save`, `BrainBehaviorModel.save` or a command's ``--out``.

    Returns
    -------
    Result

    Examples
    --------
    >>> import tempfile
    >>> from pgmpy_brain import analyze_table, simulate
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     analyze_table(simulate.study("a").table, functions=["Fa", "Fb"]).save(folder)
    ...     load(folder).model.markov_blankets_
    {'Fa': {'R1'}, 'Fb': {'R2'}}
    """
    folder = Path(folder)
    files = read_folder(folder)
    has_model = FILE_NAME in files or "results.json" not in files
    model = BrainBehaviorModel.load(folder) if has_model else None
    return Result(model=model, loaded_files=files, **restored_study(folder, files))
