"""A server in this process, on a free port of its own, and a client for it."""

import contextlib
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from helpers import ROOT

from oarlock.model.predictor import TablePredictor
from oarlock.serving.access import Access
from oarlock.serving.answering import outcomes_of
from oarlock.serving.limits import Limits
from oarlock.serving.listening import Address
from oarlock.serving.offers import endpoints_of, warm_up
from oarlock.serving.refusal import Refusal
from oarlock.serving.server import ModelServer

ROW = {"price": 3.5, "shop": "oslo", "day": "2024-04-08", "note": "it was good"}  # for "table"
PATIENCE = 60  # seconds, after which a test has hung


def stored(name):
    return ROOT / "tests" / "trainer" / "format-1" / name / "run"


def encoded(body):
    return json.dumps(body).encode() if isinstance(body, dict) else body


class Offered:
    """A model's endpoints, without HTTP. An answer is its list, or else its Refusal."""

    def __init__(self, model, limits=None, **options):
        self.predictor = TablePredictor.open(model, device="reference", **options)
        endpoints = endpoints_of(self.predictor, limits or Limits())
        self.endpoints = {each.path: each for each in endpoints}
        for each in self.endpoints.values():
            assert warm_up(each) is not None, f"the example of {each.path} is refused"

    def job(self, path, body):
        return self.endpoints[path].job(encoded(body))

    def together(self, path, *bodies):
        outcomes = outcomes_of([self.job(path, body) for body in bodies])
        key = self.endpoints[path].answer_key
        return [each if isinstance(each, Refusal) else json.loads(each)[key] for each in outcomes]

    def ask(self, path, body):
        try:
            return self.together(path, body)[0]
        except Refusal as refusal:
            return refusal

    def predict(self, *rows):
        return self.ask("/predict", {"rows": rows})


class Reply(NamedTuple):
    status: int
    body: object
    headers: object


class Client(NamedTuple):
    port: int

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, path, body=None, **headers):
        """Sends a request, and returns its connection, for `reply_on`."""
        connection = self.connect()
        named = {key.replace("_", "-"): value for key, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, encoded(body), named)
        return connection

    def ask(self, path, body=None, **headers):
        return reply_on(self.send(path, body, **headers))


def reply_on(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        content = response.read()
    is_json = response.getheader("Content-Type") == "application/json"
    return Reply(response.status, json.loads(content) if is_json else content, response.headers)


@contextlib.contextmanager
def serving(model, access=None, limits=None):
    """Yields a server and its client."""
    predictor = TablePredictor.open(model, device="reference")
    server = ModelServer(predictor, "a model", access or Access(), limits or Limits())
    with Address.of("127.0.0.1", 0).listen() as listener, ThreadPoolExecutor(1) as thread:
        client = Client(listener.getsockname()[1])
        running = thread.submit(server.run, listener)
        try:
            yield server, client
        finally:
            server.stop()
            running.result(PATIENCE)


class Held:
    """Holds an endpoint's batches until `release` is set, and notes the size of each."""

    def __init__(self, endpoint):
        self.started = threading.Event()
        self.release = threading.Event()
        self.checked = threading.Semaphore(0)
        self.batches = []
        answer, job = endpoint.answer, endpoint.job

        def held_answer(jobs):
            self.batches.append(len(jobs))
            self.started.set()
            assert self.release.wait(PATIENCE)
            return answer(jobs)

        def counted_job(body):
            found = job(body)
            self.checked.release()
            return found

        endpoint.answer, endpoint.job = held_answer, counted_job

    def queue(self, client, path, body):
        """Sends a request, and returns its connection once the server has accepted it."""
        connection = client.send(path, body)
        assert self.checked.acquire(timeout=PATIENCE)
        assert self.started.wait(PATIENCE)
        return connection
