"""Maps and a table of groups as a study, without an atlas."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmpy_brain.data.columns import Names, complete_rows
from pgmpy_brain.exceptions import InputError, check_known, collected_warnings
from pgmpy_brain.imaging.cohorts import Images
from pgmpy_brain.imaging.drp.estimator import DRP
from pgmpy_brain.imaging.drp.proposal import SCREEN
from pgmpy_brain.report.sections import Section
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part
from pgmpy_brain.studies import cuboids
from pgmpy_brain.studies.cohort import joined_images, listed_images, load_atlas
from pgmpy_brain.studies.design import Design, Order, Table, chosen, having
from pgmpy_brain.studies.docstrings import with_shared_parameters

if TYPE_CHECKING:
    from pgmpy_brain.studies.result import Result


@with_shared_parameters
def analyze_maps(
    maps: Images,
    behavior: Table,
    functions: Names,
    covariates: Names = (),
    *,
    atlas: Any = None,
    labels: Any = None,
    where: Names = (),
    order: Order | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    missing: Names = (),
    not_missing: Names = (),
    in_order: bool = False,
    accuracy: bool = True,
    folds: int | None = None,
    accuracy_permutations: int = 0,
    network: bool = False,
    damage: str | None = None,
    region_graph: bool | None = None,
    **parameters: Any,
) -> Result:
    """Find the cuboids that tell groups apart or follow a score, as ``pgmpy-brain drp`` does.

    Parameters
    ----------
    maps : folder, pattern, list, dict or 4D image
        One map a subject, all in one space. A file's name, or a dict's key, holds the subject's ID.
    behavior : path or pandas.DataFrame
        One row a subject.
    %(variables)s
    atlas : Atlas, path, str or list, optional
        Names the cuboids. It plays no part in finding them.
    labels : path, dict or list, optional
        The table that names each atlas's values.
    %(images)s
    accuracy : bool, default True
        Cross-validate a classifier of the groups.
    folds : int, optional
        By default one subject of each group is left out at a time.
    accuracy_permutations : int, default 0
        Shuffles for the accuracy's p-value.
    network : bool, default False
        Propose cuboids in half of the subjects, and fit a model to the rest. Only then may there be several functions.
    damage : {"high", "low"}, optional
        With ``network``, which signal is damage, if either.
    region_graph : bool, optional
        With ``network``, False skips the edges between cuboids.
    **parameters
        Parameters of `DRP`, such as ``max_depth``, ``test``, ``mask``, ``seed`` or ``n_jobs``.

    Returns
    -------
    Result
        It has a ``model`` only with ``network``.

    Examples
    --------
    >>> from pgmpy_brain.simulate.maps import activation_maps
    >>> study = activation_maps(effect=3, resolution=8)
    >>> result = analyze_maps(study.maps, study.groups.to_frame(), "group", accuracy=False)
    >>> bool(result.tables["regions"].loc["cuboid_1", "effect"] > 0)
    True
    """
    design = Design.of(functions, covariates, where, order, id_column, sheet, missing, not_missing)
    given = {"damage": damage, "region_graph": region_graph}
    for_model: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if (folds or accuracy_permutations) and (network or not accuracy):
        raise InputError("--folds and --accuracy-permutations go with neither --network nor --no-accuracy.")
    if for_model and not network:
        raise InputError("--damage and --region-graph apply only with --network.")
    if len(design.functions) > 1 and not network:
        raise InputError("DRP takes one --function at a time. Give --network to analyse several together.")
    check_known(parameters, DRP().get_params(), "parameter")
    screen = SCREEN if network and parameters.get("correction") != "fwer" else {}
    parameters |= {"correction": None} if parameters.get("correction") == "none" else {}

    account = Account(sources=vars(design).copy())
    with collected_warnings() as caught:
        subjects = design.read(behavior, account)
        drp = DRP(**screen | parameters, atlas=load_atlas(atlas, labels, account))
        listed = listed_images(maps, account, drp.atlas)
        images, subjects = joined_images(listed, subjects, in_order, account)
        account.add_files(behavior=behavior)
        variables = chosen(subjects, design, account)[0]
        for name in variables.columns:  # Cuboids are proposed for every function in the same subjects.
            variables = having(variables, variables[name].notna(), name, account)
        images = {subject: images[subject] for subject in variables.index}
        if variables.index.name == "row":  # Subjects are then called after their maps.
            names = {id(source): name for name, source in listed.items()}
            images = {names[id(source)]: source for source in images.values()}
        variables = complete_rows(variables).set_axis(list(images)).rename_axis("subject")
        validation = {"cv": folds, "n_permutations": accuracy_permutations} if accuracy else None
        parts = [] if network else _partition(drp, images, variables, validation, account)
    account.add_warnings(caught)
    from pgmpy_brain.studies.drp_network import propose_and_confirm  # Slow, so not before a mistake is named.
    from pgmpy_brain.studies.result import Result

    if network:
        for_model |= {"seed": drp.seed, "n_jobs": drp.n_jobs}
        return propose_and_confirm(images, variables, design, account, drp, for_model)[1]
    return Result(account=account, parts=parts, subjects=list(variables.index), title="Regions that discriminate")


def _partition(
    drp: DRP, maps: Images, variables: pd.DataFrame, validation: dict[str, Any] | None, account: Account
) -> list[Part]:
    cells, function, covariates = drp.read(maps), variables.iloc[:, :1], variables.iloc[:, 1:]
    drp.fit(cells, function, covariates)
    parts = cuboids.partition_parts(drp, function.columns[0], drp.transform(cells), account)
    if not covariates.empty:
        methods = f"Tests were adjusted for {', '.join(map(str, covariates))}."
        parts.append(Part(sections=[Section("", methods=methods)]))
    if not drp.classes_:
        parts.append(Part(summary=["A score has no accuracy: that needs groups."]))
    elif validation is not None:
        parts.append(cuboids.accuracy_part(drp.cross_validate(cells, function, covariates, **validation)))
    return parts
