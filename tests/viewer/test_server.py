"""Who the server answers. Every connection is to the viewer on loopback; only the headers name other hosts."""

import contextlib
import http.client
import socket
import time

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from mjquad.viewer.session import Choice, Session
from mjquad.viewer.studio import Page

FILES = ["/?camera=follow", "/index.html", "/web_client.js", "/model", "/model?total_bytes"]
SOCKETS = ["/state", "/ui", "/drop"]
OWN = ["127.0.0.1:{port}", "localhost:{port}", "LOCALHOST:{port}", "[::1]:{port}", "localhost:9999", "localhost"]
FOREIGN = [
    ("127.0.0.1:{port}", "http://site.invalid"),
    ("127.0.0.1:{port}", "http://127.0.0.1:9999"),  # another server on this machine
    ("127.0.0.1:{port}", "http://127.0.0.1:{port}.site.invalid"),
    ("127.0.0.1:{port}", "null"),  # a local file, or a sandboxed frame
    ("127.0.0.1:{port}", ""),
    ("site.invalid:{port}", "http://site.invalid:{port}"),  # DNS rebinding
    ("site.invalid:{port}", None),
    ("localhost.site.invalid:{port}", None),
    ("site.localhost:{port}", None),
    ("127a0a0a1:{port}", None),
]


@pytest.fixture(scope="module")
def page():
    session = Session(Choice("hover"))
    with contextlib.closing(Page(session.start(), session)) as page:
        yield page


@pytest.fixture
def port(page):
    return int(page.address.rstrip("/").rpartition(":")[2])


def get(port, path, hosts, origin=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.putrequest("GET", path, skip_host=True)
        for name, value in [("Host", host) for host in hosts] + [("Origin", origin)] * (origin is not None):
            connection.putheader(name, value.format(port=port))
        connection.endheaders()
        response = connection.getresponse()
        response.read()
        return response


@contextlib.contextmanager
def websocket(port, path, host, origin):
    uri, origin = f"ws://{host}{path}".format(port=port), origin and origin.format(port=port)
    with (
        socket.create_connection(("127.0.0.1", port)) as tcp,
        connect(uri, sock=tcp, origin=origin, open_timeout=60, max_queue=None) as connection,
    ):
        yield connection


@pytest.mark.parametrize("host", OWN)
def test_its_own_page_is_served_under_every_local_name(port, host):
    for path in FILES:
        assert get(port, path, [host]).status == get(port, path, [host], f"http://{host}").status == 200
    for path in SOCKETS:
        with websocket(port, path, host, f"http://{host}") as connection:
            assert connection.response.status_code == 101


@pytest.mark.parametrize(("host", "origin"), FOREIGN)
def test_a_foreign_host_or_origin_is_refused(port, host, origin):
    for path in ["/", *FILES, *SOCKETS]:
        assert get(port, path, [host], origin).status == 403
    for path in SOCKETS:
        with pytest.raises(InvalidStatus, match="403"), websocket(port, path, host, origin):
            pass


@pytest.mark.parametrize("hosts", [[], ["localhost", "site.invalid"]])
def test_a_request_names_one_host(port, hosts):
    assert get(port, "/model", hosts).status == 403


@pytest.mark.parametrize("path", FILES)
def test_no_other_origin_may_read_or_frame_a_response(port, path):
    headers = get(port, path, ["localhost"]).headers
    assert "Access-Control-Allow-Origin" not in headers
    assert headers.get_all("Cross-Origin-Resource-Policy") == ["same-origin"]
    assert headers.get_all("Content-Security-Policy") == ["frame-ancestors 'none'"]


def test_the_flight_goes_on_for_a_tab_without_the_controls(page, port):
    start, deadline = page.player.time, time.monotonic() + 120
    with websocket(port, "/state", "localhost", "http://localhost") as tab:
        while page.player.time < start + 0.1:
            assert time.monotonic() < deadline
            page.frame()
        states = set()
        while len(states) < 3:
            assert time.monotonic() < deadline
            page.frame()
            if isinstance(message := tab.recv(60), bytes):
                states.add(message)
                tab.send("state_ack")
