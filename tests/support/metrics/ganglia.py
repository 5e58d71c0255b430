"""The real gmond, which measures nothing itself: `gmetric` tells it of made-up hosts."""

import subprocess
from contextlib import contextmanager

from tests.support.servers import free_port, need, wait_for

# The packaged configuration uses multicast.
_GMOND = """
globals {{ setuid = no  daemonize = no  host_dmax = 0 }}
cluster {{ name = "orion" }}
udp_send_channel {{ host = 127.0.0.1  port = {port} }}
udp_recv_channel {{ bind = 127.0.0.1  port = {port} }}
tcp_accept_channel {{ bind = 127.0.0.1  port = {port} }}
"""


@contextmanager
def running(*command):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Gmond:
    def __init__(self, folder, inside):
        self.port, self.file, self.inside = free_port(), folder / "gmond.conf", inside
        self.file.write_text(_GMOND.format(port=self.port))
        self._addresses = {}

    def xml(self, port=None):
        """Empty while nothing listens."""
        command = [*self.inside, "bash", "-c", f"cat </dev/tcp/127.0.0.1/{port or self.port}"]
        return subprocess.run(command, capture_output=True, check=False).stdout.decode("latin-1")

    def tell(self, host, tmax=3600, **values):
        address = self._addresses.setdefault(host, f"127.0.0.{len(self._addresses) + 2}")
        command = [*self.inside, "gmetric", "-c", self.file, "-S", f"{address}:{host}"]
        for name, value in values.items():
            options = ["-n", name, "-v", str(value), "-t", "string", "-x", str(tmax)]
            subprocess.run([*command, *options], check=True, capture_output=True)
        # It takes them in order, so the last shows that all have come.
        last = f'NAME="{name}" VAL="{value}" '
        wait_for(lambda: last in self.xml().partition(f'<HOST NAME="{host}"')[2].split("</HOST")[0])

    def source(self, **settings):
        return {"source": "ganglia", "url": f"tcp://127.0.0.1:{self.port}", **settings}


@contextmanager
def gmond(folder, inside=()):
    """`inside` is a command that enters another network."""
    need("gmond", "gmetric")
    server = Gmond(folder, inside)
    with running(*inside, "gmond", "-f", "-c", server.file) as server.process:
        wait_for(server.xml)
        yield server
