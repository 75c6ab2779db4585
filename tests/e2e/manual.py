"""Follows a page of the manual as a reader would, in one shell.

| A block marked        | Is                                                             |
|-----------------------|----------------------------------------------------------------|
| sh                    | Pasted whole. Every command must succeed.                      |
| console               | Commands after `$ `, each with its output. `…` is any text.    |
| sql                   | Given to `weir sql`                                            |
| sql postgres or mysql | Given to that database's superuser                             |
| properties            | Given to `weir check`                                          |
| json                  | Keys of a connector, which Weir must find valid                |
| Anything and untested | Passed over, as are blocks in other languages                  |
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
from dataclasses import dataclass

from postgres_server import free_port
from weir_server import ROOT, Client, binary, wait_until

LANGUAGES = {"sh", "console", "sql", "properties", "json"}
# Positions, times in milliseconds and ids, of which a page shows only the look.
VARYING = re.compile(r"\b[0-9A-F]+/[0-9A-F]{6,}|\d{13}|\b[0-9a-f]{12,16}\b")
# A plain read may come too soon, so it is tried again.
READ = re.compile(r"redis-cli .*get|cat |curl (?!.*(-d |-X |strong))")
PRELUDE = """
    set -o pipefail
    trap 'failed=1' ERR
    curl() {
        command curl --silent --show-error --fail-with-body "$@"
    }
"""


@dataclass
class Block:
    words: list
    text: str


def pages():
    return ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]


def examples(page):
    found = re.findall(r"^```(\w.*?)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)
    blocks = [Block(mark.split(), text) for mark, text in found]
    return [each for each in blocks if each.words[0] in LANGUAGES and "untested" not in each.words]


def matches(shown, output):
    shown, output = (VARYING.sub("N", text).replace("\r", "").strip() for text in (shown, output))
    return re.fullmatch(".*".join(map(re.escape, shown.split("…"))), output, re.S)


class Reader:
    """`places` has what stands for each of a page's addresses and paths."""

    def __init__(self, directory, environment):
        self.directory = directory
        self.api = Client(free_port())
        self.connect_api = Client(free_port())
        self.places = {
            "localhost:8088": f"127.0.0.1:{self.api.port}",
            "localhost:8083": f"127.0.0.1:{self.connect_api.port}",
            "weir sql": f"weir sql {self.api.url}",
        }
        self.databases = {}
        self.step_count = 0
        for name in "build", "config":
            (directory / name).mkdir()
        (directory / "build/weir").symlink_to(binary())
        for name in "connectors", "examples":
            (directory / name).symlink_to(ROOT / name)
        variables = {
            "PATH": f"{directory}/build:{os.environ['PATH']}",
            "WEIR_LISTENERS": self.connect_api.url,
            "WEIR_KSQL_LISTENERS": self.api.url,
        }
        self.shell = subprocess.Popen(
            ["bash"],
            stdin=subprocess.PIPE,
            cwd=directory,
            env=os.environ | variables | environment,
            text=True,
            start_new_session=True,
        )
        self.shell.stdin.write(PRELUDE)

    def close(self):
        """Each Weir that still runs must stop cleanly."""
        try:
            self.run("for job in $(jobs -pr); do kill $job; wait $job; done")
        finally:
            os.killpg(self.shell.pid, signal.SIGKILL)
            self.shell.communicate()
            self.api.close()
            self.connect_api.close()

    def localise(self, text):
        pattern = "|".join(map(re.escape, sorted(self.places, key=len, reverse=True)))
        text = re.sub(pattern, lambda found: self.places[found[0]], text)
        assert "localhost" not in text, f"the test has no server for an address in:\n{text}"
        return text

    def attempt(self, script):
        """Gives whether every command succeeded, and their output."""
        self.step_count += 1
        step = self.directory / f".step-{self.step_count}"
        output, verdict = step.with_suffix(".out"), step.with_suffix(".verdict")
        self.shell.stdin.write(f"failed=0; {{\n{script}\n}} </dev/null >{output} 2>&1\n")
        self.shell.stdin.write(f"echo $failed >{verdict}\n")
        self.shell.stdin.flush()
        failed = wait_until(lambda: verdict.exists() and verdict.read_text(), script, timeout=60)
        return failed == "0\n", output.read_text()

    def run(self, script):
        has_succeeded, output = self.attempt(script)
        assert has_succeeded, f"{script}\n{output}"
        return output

    def write(self, name, text):
        (self.directory / name).write_text(text)
        return name

    def type_in(self, script):
        """Brings the example configs that it names, and leaves a server in the background."""
        for name in re.findall(r"config/[\w.-]+", script):
            self.write(name, self.localise((ROOT / name).read_text()))
        return re.sub(r"(weir serve[^&\n]*)$", r"\1 &", self.localise(script), flags=re.M)

    def is_served(self):
        return self.attempt(f"curl {self.api.url}/healthcheck")[0]

    def follow(self, block):
        getattr(self, block.words[0])(block.text, *block.words[1:])

    def sh(self, script):
        self.run(self.type_in(script))
        if "weir serve" in script:
            wait_until(self.is_served, "Weir to start")

    def console(self, session):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.M):
            if shown:
                self.expect(command, shown)
            else:
                self.sh(command)

    def expect(self, command, shown):
        # A stream of events is cut off, and an answer with an error's status is an output too.
        script = self.type_in(command).replace("curl -N", "curl -N --max-time 1")
        outputs = []

        def is_as_shown():
            outputs.append(re.sub(r"curl: \((22|28)\).*", "", self.attempt(script)[1]))
            return matches(shown, outputs[-1]) or not READ.match(command)

        with contextlib.suppress(TimeoutError):
            wait_until(is_as_shown, command, timeout=10)
        assert matches(shown, outputs[-1]), f"$ {command}\n{outputs[-1]}\nThe page has:\n{shown}"

    def sql(self, script, database=None):
        if database:
            self.run(f"{self.databases[database]} <{self.write('.script.sql', script)}")
            return
        ending = re.sub(r"^(SELECT .* EMIT CHANGES);", r"\1 LIMIT 1;", script, flags=re.M)
        self.sh(f"weir sql -f {self.write('.script.sql', self.localise(ending))}")

    def properties(self, text):
        name = self.write(".example.properties", self.localise(text))
        self.run(shlex.join(["weir", "check", name]))

    def json(self, text):
        keys = json.loads(self.localise(text if text.startswith("{") else f"{{{text}}}"))
        config = {"name": "example", "connector.class": "FileStreamSource", "topic": "example"}
        path = "/connector-plugins/FileStreamSource/config/validate"
        validation = self.connect_api.request("PUT", path, config | keys).checked()
        assert not [error for each in validation["configs"] for error in each["value"]["errors"]]
