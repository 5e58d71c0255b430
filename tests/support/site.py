"""A folder with a rules.yaml, and the commands run in it."""

import io
import json
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass

from alerter.cli import main, options

FOLDER_MAIL = {"folder": "mail", "domain": "example.edu"}


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Site:
    def __init__(self, folder):
        self.folder, self.path, self.settings = folder, folder / "rules.yaml", {}
        self.log = folder / "daemon.log"
        self.configure(
            cluster="orion",
            timezone="UTC",
            jobs={"source": "file", "path": "jobs.json"},
            mail=FOLDER_MAIL,
        )

    def configure(self, **sections):
        self.settings |= sections
        self._replace(self.path, json.dumps(self.settings, indent=1))  # JSON is YAML

    def rule(self, when, **settings):
        self.configure(rules={"idle": {"when": when, **settings}})

    def list(self, *records):
        self._replace(self.folder / "jobs.json", json.dumps({"jobs": records, "errors": []}))

    def _replace(self, path, text):
        path.with_suffix(".new").write_text(text)
        path.with_suffix(".new").replace(path)

    @property
    def config(self):
        return options.config_at(self.path)

    def run(self, *words):
        """In this process, so that a frozen clock holds."""
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            status = main(["-c", str(self.path), *map(str, words)])
        return Result(status, out.getvalue(), err.getvalue())

    def dry_run(self, at=None):
        result = self.run("dry-run", "--json", *(["--at", at] if at else []))
        assert result.status == 0, result.err
        return result.json

    def verdicts(self, at=None):
        """By job, where there is one rule."""
        return {each["job"]: each["verdict"] for each in self.dry_run(at)["verdicts"]}

    @contextmanager
    def daemon(self, *words):
        """A process of its own, which logs to `self.log`."""
        command = [sys.executable, "-m", "alerter", "-c", self.path, *(words or ["run"])]
        with self.log.open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
