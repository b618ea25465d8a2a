"""Uses the extras `serve` and `sklearn` once each: use_extras.py RUN_OF_THE_PENGUINS"""

import http.client
import json
import re
import subprocess
import sys

import numpy as np

import oarlock

GENTOO = {
    "island": "Biscoe",
    "sex": "male",
    "year": 2008,
    "bill_length_mm": 50,
    "bill_depth_mm": 15.2,
    "flipper_length_mm": 225,
    "body_mass_g": 5700,
}


def served_prediction(model: str) -> str:
    command = [sys.executable, "-m", "oarlock", "serve", model, "--port=0"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **options) as server:
        try:
            connection = http.client.HTTPConnection("127.0.0.1", port_of(server), timeout=60)
            connection.request("POST", "/predict", json.dumps({"rows": [GENTOO]}))
            return json.load(connection.getresponse())["predictions"][0]["prediction"]
        finally:
            server.terminate()


def port_of(server: subprocess.Popen[str]) -> int:
    for line in server.stdout:
        print(line, end="")
        if found := re.search(r"http://127\.0\.0\.1:(\d+)", line):
            return int(found[1])
    sys.exit("error: the server ended before it listened.")


def estimator_accuracy() -> float:
    x = np.random.default_rng(0).standard_normal((300, 2))
    y = x[:, 0] > 0
    return oarlock.OarlockClassifier(num_passes=10).fit(x, y).score(x, y)


if __name__ == "__main__":
    assert served_prediction(sys.argv[1]) == "Gentoo"
    assert estimator_accuracy() > 0.9
