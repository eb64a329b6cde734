import re
from pathlib import Path

from dataflow.settings import Settings

DOC = Path(__file__).parents[1] / "docs" / "settings.md"


def test_every_setting_is_documented():
    documented = set(re.findall(r"^\| `REWARDS_(\w+)`", DOC.read_text(), re.MULTILINE))
    assert {name.upper() for name in Settings.model_fields} <= documented
