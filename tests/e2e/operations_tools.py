"""Reading a server's metrics and readiness."""

import re
import subprocess

from weir_server import wait_until

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def promtool(*arguments, given=b""):
    done = subprocess.run(["promtool", *arguments], input=given, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Metrics:
    """One scrape."""

    def __init__(self, weir):
        response = weir.api.get("/metrics")
        assert response.status == 200
        self.text = response.body
        self.samples = []
        for line in self.text.decode().splitlines():
            if not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups()
                self.samples.append((name, dict(LABEL.findall(labels or "")), float(value)))

    def _matching(self, name, wanted):
        return [
            (labels, value)
            for found, labels, value in self.samples
            if found == name and wanted.items() <= labels.items()
        ]

    def get(self, name, **labels):
        """The value of the one sample that has the labels, or None."""
        found = self._matching(name, labels)
        assert len(found) <= 1
        return found[0][1] if found else None

    def state(self, name, **labels):
        found = [labels["state"] for labels, value in self._matching(name, labels) if value]
        assert len(found) <= 1
        return found[0] if found else None


def await_metric(weir, name, value, **labels):
    """`value` is a number, a state, None for no sample, or a test of the number."""

    def matches():
        metrics = Metrics(weir)
        found = (metrics.state if isinstance(value, str) else metrics.get)(name, **labels)
        return found is not None and value(found) if callable(value) else found == value

    wait_until(matches, f"{name}{labels} to be {value}")


def problems(weir, **parameters):
    """What /v1/ready lists, each as its values joined by spaces."""
    response = weir.api.get("/v1/ready", **parameters)
    found = [" ".join(problem.values()) for problem in response.json()["problems"]]
    refusal = 404 if any(each.endswith(" missing") for each in found) else 503
    assert response.status == (refusal if found else 200)
    return found


def await_problems(weir, *expected, **parameters):
    wait_until(lambda: problems(weir, **parameters) == list(expected), f"problems {expected}")
