"""A real nginx on loopback, with the login that the manual sets up."""

import base64
import hashlib
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import ROOT, free_port, listens, need, wait_for

_CONFIG = """
daemon off;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary}
    server {{
        listen 127.0.0.1:{port};
        {location}
    }}
}}
"""


@contextmanager
def nginx(site_port, passwords):
    """Serves the site under /alerter/, by the manual's own lines. Yields nginx's URL."""
    need("nginx")
    manual = (ROOT / "docs/guide/web.md").read_text()
    location, port = re.search(r"```nginx\n(.*?)```", manual, re.S)[1], free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = (f"{user}:{_hashed(password)}\n" for user, password in passwords.items())
        (folder / "cluster.htpasswd").write_text("".join(lines))
        location = location.replace("/etc/nginx", name).replace(":9750", f":{site_port}")
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        temporary = " ".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
        (config := folder / "nginx.conf").write_text(
            _CONFIG.format(folder=folder, temporary=temporary, port=port, location=location)
        )
        with subprocess.Popen(["nginx", "-e", "stderr", "-c", config]) as process:
            try:
                wait_for(lambda: process.poll() is not None or listens(port))
                assert process.poll() is None, "nginx did not start"
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


def _hashed(password):
    return "{SHA}" + base64.b64encode(hashlib.sha1(password.encode()).digest()).decode()
