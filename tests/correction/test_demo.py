import re
import subprocess
import sys


def test_the_demo_shows_a_rule_a_suggestion_and_a_case_for_a_person(tmp_path):
    command = [sys.executable, "-m", "dataflow.cli", "demo"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for fate in ("mended by a rule", "given a suggestion", "left for a person"):
        assert re.search(rf"[1-9]\d* +{fate} +case \d+", result.stdout), result.stdout
    assert "the only near one" in result.stdout
