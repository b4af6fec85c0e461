"""Options that the ``lesions`` and ``volumes`` commands share."""

from pathlib import Path

import click

from pgmpy_brain.cli.options import FILE, together

CACHE = "registered"
in_order_option = click.option(
    "--in-order", is_flag=True, help="The table's rows follow the order of the images, as for a 4D file; ignore IDs."
)
measure_options = together(
    in_order_option,
    click.option("--labels", type=FILE, help="The table that names the label values."),
    click.option(
        "--threshold",
        "thresholds",
        multiple=True,
        metavar="RULE",
        help="Cut regions into states, as the paper does: at a number, mean, median, 25% or 2sd. "
        "Repeats, for more states.  [default: no cut]",
    ),
    click.option(
        "--min-subjects",
        type=click.IntRange(1),
        help="The damaged, and the spared, subjects that a region needs to be tested.  [default: 5, or a tenth]",
    ),
)
registration_options = together(
    click.option("--template", type=FILE, help="The skull-stripped T1 to register scans to.  [default: MNI152 2009]"),
    click.option(
        "--cache",
        type=click.Path(file_okay=False, path_type=Path),
        help=f"Folder for registered scans, from which a later run resumes.  [default: OUT/{CACHE}]",
    ),
)
