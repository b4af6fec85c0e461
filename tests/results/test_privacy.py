import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from pgmpy_brain import report
from pgmpy_brain.results.privacy import Redactor
from pgmpy_brain.studies import native


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("2 of 60 masks are empty: '12', \"O'Hara\". Check.", "2 of 60 masks are empty: [private]. Check."),
        ("'Insula' is 0 in 'a stranger'.", "'Insula' is 0 in [private]."),
        ("my scans/a b.nii has no qform.", "[private] has no qform."),
        (r"Read /home/me/a.nii, ../b.nii and C:\data\c.nii.", "Read [private] and [private]."),
        ("Subject 12 and P07 have 12 lesions.", "Subject [private] and [private] have 12 lesions."),
        ("The subjects' yes/no answer, the study's n/a.", "The subjects' yes/no answer, the study's n/a."),
    ],
)
def test_ids_and_paths_are_withheld_and_the_rest_is_kept(text, shown):
    assert Redactor([12, "P07", "my scans/a b.nii"], ["Insula"])(text) == shown


def test_registration_shows_scans_by_number(tmp_path):
    problems = [None, "/home/me/Smith.nii is damaged."]
    quality = pd.DataFrame({"score": [0.9, np.nan], "problem": problems}, pd.Index(["Jones", "Smith"], name="subject"))
    section = native._section(quality, {"Jones": np.zeros((4, 4, 3))})
    report.write_page(tmp_path, "", [], [section], "")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    page += " ".join(text.get_text() for figure, _ in section.figures for text in figure.findobj(Text))
    assert "Scan 1: 0.90" in page and native.FAILED in page and not re.search("Jones|Smith|/home", page)
