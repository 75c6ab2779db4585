"""Debian roots made by debootstrap, and a Dockerfile's steps carried out in them."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SUITES = {"debian:12-slim": "bookworm"}


def mirror(suite):
    """Where this machine's apt finds the suite."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    found = subprocess.check_output([*query, "Label: Debian", f"Codename: {suite}"], text=True)
    assert found, f"apt has no source for Debian {suite}"
    return found.split()[0]


def copy(source, target):
    subprocess.run(["cp", "--archive", "--no-target-directory", source, target], check=True)


class Root:
    """Each command has mounts and process ids of its own, so nothing outlives it."""

    def __init__(self, path):
        self.path = path
        self.directory = "/"
        self.user = "root"
        self.environment = {"PATH": PATH}

    @classmethod
    def bootstrap(cls, suite, path):
        command = ["debootstrap", "--variant=minbase", suite, path, mirror(suite)]
        subprocess.run(["unshare", "--mount", *command], check=True)
        # Debian's installer and Docker each write this, and no package has it.
        (path / "etc/hosts").write_text("127.0.0.1 localhost\n")
        return cls(path)

    def clone(self, path):
        copy(self.path, path)
        return Root(path)

    def file(self, name):
        return self.path / (Path(self.directory) / name).relative_to("/")

    def command(self, words):
        enter = (
            'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"'
        )
        identity = [f"--reuid={self.user}", f"--regid={self.user}", "--clear-groups"]
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return [
            *["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", enter, str(self.path)],
            *["setpriv", *identity, "env", "-i", f"--chdir={self.directory}", *variables, *words],
        ]

    def run(self, script):
        """Gives the output of a shell command, which must succeed."""
        command = self.command(["sh", "-c", script])
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert result.returncode == 0, f"{script}\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
        return result.stdout


def make_context(project, path):
    """Copies what .dockerignore lets through. It must refuse everything, and list exceptions."""
    everything, *exceptions = (project / ".dockerignore").read_text().split()
    assert everything == "*"
    path.mkdir()
    for exception in exceptions:
        assert exception.startswith("!")
        copy(project / exception[1:], path / exception[1:])
    return path


class Image:
    """Builds as Docker would. An instruction that it does not know is an error."""

    def __init__(self, project, bootstrap, directory):
        self.bootstrap = bootstrap
        self.directory = directory
        self.context = make_context(project, directory / "context")
        self.stages = {}
        text = re.sub(r"^#.*\n|\\\n", "", (project / "Dockerfile").read_text(), flags=re.M)
        for line in filter(None, text.splitlines()):
            instruction, argument = line.split(maxsplit=1)
            getattr(self, f"_{instruction.lower()}")(argument)

    def _from(self, argument):
        base, _, name = argument.partition(" AS ")
        path = self.directory / f"stage-{len(self.stages)}"
        self.root = self.stages[name] = self.bootstrap(SUITES[base]).clone(path)

    def _run(self, argument):
        self.root.run(argument)

    def _workdir(self, argument):
        self.root.directory = argument
        self.root.file(".").mkdir(parents=True, exist_ok=True)

    def _copy(self, argument):
        *patterns, target = argument.split()
        origin = self.context
        if patterns[0].startswith("--from="):
            origin = self.stages[patterns.pop(0).removeprefix("--from=")].path
        for pattern in patterns:
            sources = [origin] if pattern == "." else list(origin.glob(pattern.lstrip("/")))
            assert sources, f"COPY finds no {pattern}"
            for source in sources:
                if source.is_dir():
                    shutil.copytree(source, self.root.file(target), dirs_exist_ok=True)
                else:
                    assert target.endswith("/")
                    self.root.file(target).mkdir(parents=True, exist_ok=True)
                    shutil.copy2(source, self.root.file(target))

    def _env(self, argument):
        self.root.environment.update(word.split("=", 1) for word in shlex.split(argument))

    def _user(self, argument):
        self.root.user = argument

    def _volume(self, argument):
        assert self.root.file(argument).is_dir()

    def _expose(self, argument):
        self.ports = [int(port) for port in argument.split()]

    def _healthcheck(self, argument):
        self.health_check = json.loads(argument.partition("CMD")[2])

    def _entrypoint(self, argument):
        self.entry_point = json.loads(argument)

    def _cmd(self, argument):
        self.arguments = json.loads(argument)
