"""The server over real connections: access, limits, the queue, and stopping."""

import contextlib
import json
import re
import shlex
import socket
import subprocess
import sys

import pytest
from helpers import ROOT, run
from served import PATIENCE, ROW, Client, Held, reply_on, serving, stored
from systems import STOP_SIGNALS, STOPPABLE_OARLOCK, send
from transcripts import blocks

from oarlock.errors import Error
from oarlock.serving.access import Access
from oarlock.serving.limits import MEGABYTE, Limits

BODY = {"rows": [ROW]}
MANUAL = (ROOT / "docs" / "serving.md").read_text("utf-8")


@pytest.fixture(scope="module")
def client():
    with serving(stored("table"), Access(hosts={"models.test"}), Limits(megabytes=1)) as (_, own):
        yield own


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        *(({"Host": each}, 200) for each in ("LOCALHOST:1", "[::1]:80", "models.test")),
        *(({"Host": each}, 403) for each in ("other.test", "127.0.0.1.other.test", "localhost@a")),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Origin": "https://models.test"}, 200),
        *(({"Origin": each}, 403) for each in ("http://other.test", "null", "http://127.0.0.1:1")),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
    ],
)
def test_only_this_machine_s_names_and_this_server_s_page_are_let_in(client, headers, status):
    assert client.ask("/predict", BODY, **headers).status == status


def test_a_token_guards_all_that_tells_of_the_model():
    with serving(stored("table"), Access(is_local=False, token="secret")) as (_, client):
        for wrong in ("", "Bearer secre", "Basic secret", "Bearer \xe9"):
            assert client.ask("/predict", BODY, Authorization=wrong).status == 401
        assert client.ask("/openapi.json").headers["WWW-Authenticate"] == "Bearer"
        assert client.ask("/predict", BODY, Authorization="Bearer secret", Host="a").status == 200
        assert client.ask("/health").body == {"status": "ok"}
        assert b"price" not in client.ask("/").body


def test_an_open_address_needs_a_token_or_a_waiver():
    for token in (None, ""):
        with pytest.raises(Error, match="token"):
            Access.for_address("0.0.0.0", token, False, ())
    assert not Access.for_address("0.0.0.0", None, True, ()).is_local
    assert "secret" not in repr(Access.for_address("0.0.0.0", "secret", False, ()))


def test_the_description_is_of_the_model_s_columns_and_its_example_works(client):
    paths = client.ask("/openapi.json").body["paths"]
    assert list(paths) == ["/predict", "/health"]
    content = paths["/predict"]["post"]["requestBody"]["content"]["application/json"]
    assert content["schema"]["properties"]["rows"]["items"]["required"] == list(ROW)
    assert client.ask("/predict", content["example"]).status == 200
    assert [client.ask(path).status for path in ("/predict", "/generate")] == [405, 404]
    assert client.ask("/health", b"{}").status == 405


def test_the_page_needs_nothing_from_outside(client):
    page = client.ask("/")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert not re.search(rb"https?:|innerHTML", page.body)


def test_a_large_body_is_refused_however_it_comes(client):
    large = b" " * (4 * MEGABYTE)
    assert client.ask("/predict", large, Connection="close").status == 413
    assert client.ask("/predict", iter([large])).status == 413
    assert client.ask("/predict", b"", Content_Length=str(10**12)).status == 413  # never sent
    assert client.ask("/predict", iter([json.dumps(BODY).encode(), large[:99_999]])).status == 200


def test_a_request_for_another_protocol_works_or_is_told_why_not(client):
    reply = client.ask("/predict", BODY, Connection="Upgrade", Upgrade="h2c")
    assert reply.status == 200 or "HTTP/1.1" in reply.body["error"]


def test_endless_headers_end_their_connection(client):
    assert client.ask("/health", Padding="a" * 60_000).status == 200
    with (
        socket.create_connection(("127.0.0.1", client.port), PATIENCE) as connection,
        pytest.raises(ConnectionError),
    ):
        connection.sendall(b"GET / HTTP/1.1\r\nPadding: " + b"a" * (32 * MEGABYTE))


def test_a_request_that_stalls_is_ended():
    with serving(stored("table"), limits=Limits(seconds=0.05)) as (_, client):
        with socket.create_connection(("127.0.0.1", client.port), PATIENCE) as connection:
            assert connection.recv(1) == b""
        with contextlib.suppress(ConnectionError):  # on a busy machine, even its head is late
            assert client.ask("/predict", b"{", Content_Length="9").status == 408


def test_waiting_requests_share_a_batch_fill_the_queue_and_outlast_a_stop():
    bodies = [{"rows": [ROW | {"price": price}]} for price in (1, 2, 3, 4)]
    with serving(stored("table"), limits=Limits(queue=4)) as (server, client):
        alone = [client.ask("/predict", body).body["predictions"][0] for body in bodies]
        held = Held(server.endpoints[0])
        connections = [held.queue(client, "/predict", body) for body in bodies]
        refused = client.ask("/predict", BODY)
        health = client.ask("/health")
        server.stop()
        held.release.set()
        replies = list(map(reply_on, connections))
    assert (refused.status, refused.headers["Retry-After"], health.status) == (503, "1", 200)
    assert held.batches == [1, 3]
    for reply, expected in zip(replies, alone, strict=True):
        assert reply.body["predictions"] == [pytest.approx(expected, abs=1e-6)]


def test_a_client_that_hangs_up_leaves_the_queue():
    with serving(stored("table"), limits=Limits(queue=2)) as (server, client):
        held = Held(server.endpoints[0])
        first = held.queue(client, "/predict", BODY)
        held.queue(client, "/predict", BODY).close()
        while client.ask("/predict", b"").status == 503:
            pass
        held.release.set()
        assert reply_on(first).status == 200
    assert held.batches == [1]


def test_a_port_in_use_is_named(client):
    result = run("serve", stored("table"), "--port", client.port)
    assert result.status == 2
    assert f"port {client.port} of 127.0.0.1 is in use" in result.err


def test_the_extra_is_named_where_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install "oarlock[serve]"' in run("serve", stored("table"), "--port=0").err


def test_the_manual_has_each_limit():
    for key, value in vars(Limits()).items():
        assert f"| `--max-{key}` | {value:,} |" in MANUAL


def test_the_manual_s_example_runs_and_sigterm_finishes_a_request(monkeypatch):
    (_, commands), (_, curl), (_, answer), (_, refusal) = blocks(MANUAL)[:4]
    train, serve = (shlex.split(line)[1:] for line in commands.splitlines()[1:])
    assert run(*train, "--num-passes=3").status == 0
    body = shlex.split(curl)[-1].encode()
    monkeypatch.setenv("OARLOCK_TOKEN", "secret")
    token = {"Authorization": "Bearer secret"}
    command = [*STOPPABLE_OARLOCK, *serve, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            ready = next(line for line in process.stderr if line.startswith("Serving"))
            client = Client(int(ready.rpartition(":")[2]))
            assert client.ask("/predict", body).status == 401
            wrong = client.ask("/predict", body.replace(b"3750", b'"heavy"'), **token)
            assert wrong.body == json.loads(refusal)

            half = client.send("/predict", body[:9], Content_Length=str(len(body)), **token)
            # No polling: asyncio leaves a connection hanging if it comes as the listener closes.
            with contextlib.closing(client.send("/health")) as idle:
                assert idle.getresponse().read()  # so the first half has been read
                send(process, STOP_SIGNALS[-1])
                assert idle.sock.recv(1) == b""
            with pytest.raises(ConnectionError):
                client.ask("/health")
            half.send(body[9:])
            (found,) = reply_on(half).body["predictions"]
            assert process.wait(PATIENCE) == 0
            assert process.stderr.read() == "Stopped.\n"
        finally:
            process.kill()
    (shown,) = json.loads(answer)["predictions"]
    assert (list(found), found["prediction"]) == (list(shown), shown["prediction"])
