"""The built wheel, away from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.servers import ROOT


@pytest.mark.slow
def test_the_demo_runs_from_the_wheel_and_leaves_a_working_folder(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert (tmp_path / "site/alerter/templates/web/static/site.css").is_file()

    def python(*words, cwd=tmp_path):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            [sys.executable, *words], cwd=cwd, env=env, capture_output=True, text=True, check=True
        ).stdout

    where = python("-c", "from alerter.mail.templates import shipped; print(shipped('rules.yaml'))")
    assert where.strip() == str(tmp_path / "site" / "alerter" / "rules.yaml")
    shown = " ".join(python("-m", "alerter", "demo", "tried").split())
    assert "GPUs 1, 2 and 3 idle" in shown
    assert "by --gres=gpu:h100:1" in shown
    assert len(list(tmp_path.glob("tried/mail/*.eml"))) > 3
    assert "idle-gpu: " in python("-m", "alerter", "dry-run", cwd=tmp_path / "tried")
