"""The HTTP client, against servers on loopback and on a Unix socket."""

import ssl
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import UnixStreamServer

import pytest
import trustme

from alerter.core.errors import Failure
from alerter.http import Client
from tests.support.servers import serving


class Echo(BaseHTTPRequestHandler):
    """Answers with the request's path and headers."""

    def do_GET(self):
        self.send_response({"/moved": 307, "/busy": 429}.get(self.path, 200))
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", "7")
        self.end_headers()
        self.wfile.write(f"{self.path}\n{self.headers}".encode())

    def log_message(self, *_):
        pass


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def get(url, path="/", **options):
    with closing(Client(url, 5, **options)) as client:
        return client.request("GET", path).text()


@pytest.fixture
def url():
    with serving(Echo) as found:
        yield found


@pytest.fixture
def https(tmp_path):
    """A server whose authority is in ours.pem. Another authority is in other.pem."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ours.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    server = HTTPServer(("127.0.0.1", 0), Echo)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with running(server):
        yield f"https://127.0.0.1:{server.server_port}"


def test_a_reply_of_any_status_is_returned_with_its_headers(url):
    reply = Client(url, 5).request("GET", "/busy")
    assert reply.status == 429
    assert reply.headers["retry-after"] == "7"
    assert reply.text(3) == "/bu"


@pytest.mark.parametrize(("follow", "path"), [(False, "/moved"), (True, "/elsewhere")])
def test_a_redirect_is_followed_only_on_request(url, follow, path):
    assert get(url, "/moved", follow_redirects=follow).splitlines()[0] == path


@pytest.mark.parametrize("direct", [False, True])
def test_only_a_direct_client_ignores_the_proxy_and_netrc(url, tmp_path, monkeypatch, direct):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ada password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", url)  # a proxy is asked for the whole URL
    monkeypatch.setenv("no_proxy", "")
    seen = get(url, direct=direct)
    assert seen.splitlines()[0] == ("/" if direct else f"{url}/")
    assert ("Authorization" in seen) is not direct


def test_a_direct_client_trusts_the_systems_authorities(https, tmp_path, monkeypatch):
    with pytest.raises(Failure, match="certificate verify failed"):
        get(https, direct=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours.pem"))
    assert get(https, direct=True).startswith("/\n")


@pytest.mark.parametrize("direct", [False, True])
def test_ca_file_replaces_every_other_authority(https, tmp_path, monkeypatch, direct):
    assert get(https, ca_file=tmp_path / "ours.pem", direct=direct).startswith("/\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ours.pem"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ours.pem"))
    with pytest.raises(Failure, match="certificate verify failed"):
        get(https, ca_file=tmp_path / "other.pem", direct=direct)


def test_a_unix_socket(tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "socket"
    with pytest.raises(Failure, match="No such file"):
        get(f"unix://{path}")
    with running(UnixStreamServer(str(path), Echo)):
        assert get(f"unix://{path}", "/jobs?all=1").startswith("/jobs?all=1\n")


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"headers": {"Authorization": "Bearer hunter2"}}, "Authorization: Bearer ...\n"),
        ({"headers": {"X-User-Token": "hunter2"}}, "X-User-Token: ...\n"),
        ({"login": ("ada", "hunter2")}, "Authorization: Basic ...\n"),
    ],
)
def test_secrets_are_removed_from_a_page_that_repeats_them(url, options, shown):
    client = Client(url, 5)
    page = client.without_secrets(client.request("GET", **options).text() + "hunter2")
    assert shown in page
    assert "hunter2" not in page


def test_a_token_with_a_line_break_is_refused_and_not_shown(url):
    with pytest.raises(Failure, match="not one line") as caught:
        Client(url, 5).request("GET", headers={"X-Token": "hunter2\nmore"})
    assert "hunter2" not in str(caught.value)
