import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import pgmpy_brain
from pgmpy_brain import imaging, report, simulate


@pytest.mark.parametrize("package", [pgmpy_brain, imaging, simulate, report])
def test_the_manual_lists_every_public_name(package):
    page = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    section = page.split(f"## `{package.__name__}`\n")[1].split("\n## ")[0]
    names = {name for name in package.__all__ if not isinstance(getattr(package, name), ModuleType)}
    assert names <= set(re.findall(r"`(\w+)`", section))


def test_importing_the_model_leaves_the_slow_libraries_for_later():
    script = "import sys; from pgmpy_brain import BrainBehaviorModel; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "pgmpy_brain.model" in loaded
    assert {"pgmpy.estimators", "statsmodels", "matplotlib", "nilearn"}.isdisjoint(loaded)
