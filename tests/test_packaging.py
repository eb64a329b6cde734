import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

ROOT = Path(__file__).parent.parent
LOCK = ROOT / "requirements.lock"


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def built_wheel(source):
    run(find_uv_bin(), "build", "--wheel", cwd=source)
    (wheel,) = source.glob("dist/*.whl")
    return wheel


def git_url(source):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Test", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("distribution", [built_wheel, git_url])
def test_a_plain_install_runs_the_demo_outside_the_checkout(tmp_path, distribution):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "dataflow", source / "dataflow", symlinks=True)
    (source / "docs").mkdir()
    for name in ("pyproject.toml", "README.md", ".gitignore", "docs/grants.sql"):
        shutil.copy(ROOT / name, source / name)

    uv, target = find_uv_bin(), distribution(source)
    run(uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(uv, "pip", "install", "--python", "venv", "--constraint", LOCK, target, cwd=tmp_path)
    shutil.rmtree(source)

    command = tmp_path / "venv/bin/agent-performance"
    grants = run(command, "init", "--print-grants", cwd=tmp_path)
    assert grants == (ROOT / "docs/grants.sql").read_text()
    output = run(command, "demo", cwd=tmp_path)
    assert "Top agents" in output
    assert "AgentUserId.missing" in output
    assert "mended by a rule" in output
    assert "The model stage needs its extra" in output


def test_the_lock_file_pins_every_dependency_and_holds_no_address():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    groups = [
        project["project"]["dependencies"],
        *project["project"].get("optional-dependencies", {}).values(),
        *project["dependency-groups"].values(),
    ]
    lines = [line for line in LOCK.read_text().splitlines() if line[0].isalnum()]
    pins = [line.partition(";")[0].strip().split("==") for line in lines]
    for wanted in (Requirement(text) for group in groups for text in group):
        versions = [version for name, version in pins if name == wanted.name]
        assert any(version in wanted.specifier for version in versions), "Run `make lock`."
    assert "://" not in LOCK.read_text()
