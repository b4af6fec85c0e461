"""``pgmpy-brain lesions``."""

from typing import Any

import click

from pgmpy_brain.cli.options import (
    CACHE,
    FILE,
    atlas_options,
    design_options,
    measure_options,
    model_files,
    model_options,
    out_option,
    registration_options,
    run,
    stems,
)

LESION_FILES = "loads.tsv lesion_volumes.tsv states.tsv lesion_overlap.nii.gz"
_MAP_FILES = "sample.tsv sites.tsv site_loads.tsv map_prediction.tsv lesion_volumes.tsv lesion_overlap.nii.gz"


@click.command()
@click.argument("masks", nargs=-1, required=True)
@atlas_options("A label image in the masks' space, or a name such as aal.")
@click.option("--tracts", multiple=True, metavar="FOLDER|FILE", help="Bundles in .tck or .trk files. Repeats.")
@click.option("--map", is_flag=True, help="Add the voxel map, which is the default without --atlas or --tracts.")
@click.option("--behavior", required=True, type=FILE, help="A CSV, TSV or xlsx table with a column of subject IDs.")
@design_options
@measure_options
@click.option(
    "--min-load",
    type=click.FloatRange(0, 0.5),
    default=0.1,
    show_default=True,
    help="Without --threshold, the load from which a subject counts towards --min-subjects.",
)
@click.option("--merge-sides", is_flag=True, help="Take each left region and its right one as one.")
@click.option("--scans", metavar="FOLDER", help="The scans that the masks were drawn on, to register them by.")
@registration_options
@model_options
@out_option
def lesions(**options: Any) -> None:
    """Analyse lesion masks and behaviours.

    MASKS is a folder, a quoted pattern, several files or, with --in-order, one 4D file. Each file's name holds its
    subject's ID. lesion_volume, in mm3, can be used as if it were a column of the table.
    """
    from pgmpy_brain import analyze_lesions

    if options["scans"]:
        options["cache"] = options["cache"] or options["out"] / CACHE
    files = [model_files(options), LESION_FILES] if options["atlas"] or options["tracts"] else []
    files += ["disconnection.tsv tracts.tsv saved_tracts.npz"] if options["tracts"] else []
    if options["map"] or not files:
        files += [
            _MAP_FILES,
            *(f"{kind}_{name}.nii.gz" for kind in ("probability", "sites") for name in stems(options)),
        ]
    run(analyze_lesions, options, [*files, "registration.tsv" if options["scans"] else ""])
