"""A disk that fails, fills up and loses power. faulty_disk.c is its other half."""

import ctypes
import enum
import mmap
import os
import shutil
import subprocess
from pathlib import Path

from weir_server import wait_until

MEGABYTE = 1 << 20
PLENTY = 1 << 50


class Fault(enum.IntEnum):
    FAILED_WRITE = 0
    TORN_WRITE = 1
    SHORT_WRITE = 2
    FAILED_SYNC = 3
    FAILED_READ = 4


class Control(ctypes.Structure):
    _fields_ = [
        ("fault", ctypes.c_int64),
        ("calls_to_pass", ctypes.c_int64),
        ("calls_to_strike", ctypes.c_int64),
        ("strike_count", ctypes.c_int64),
        ("free_bytes", ctypes.c_int64),
        ("notes_syncs", ctypes.c_int64),
    ]


class Disk:
    """Holds the data directory of a Weir that has its `settings` and `environment`."""

    def __init__(self, directory, can_lose_power=False):
        self.root = directory.resolve() / "disk"
        self.notes = directory / "notes"
        self.root.mkdir()
        self.notes.mkdir()
        self.syncs = self.notes / "syncs"
        self.syncs.write_text(f"directory {self.root.stat().st_ino}\n")
        with (self.notes / "control").open("w+b") as file:
            file.truncate(ctypes.sizeof(Control))
            self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))
        self.control.free_bytes = PLENTY
        self.control.notes_syncs = can_lose_power
        self.lost_bytes = 0

        library = directory / "faulty_disk.so"
        source = Path(__file__).with_name("faulty_disk.c")
        subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
        self.settings = {"data.dir": str(self.root / "data")}
        self.environment = {
            "LD_PRELOAD": str(library),
            "FAULTY_DISK": str(self.root),
            "FAULTY_DISK_NOTES": str(self.notes),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def strike(self, fault, after=0, calls=1):
        self.control.calls_to_strike = 0
        self.control.strike_count = 0
        self.control.fault = fault
        self.control.calls_to_pass = after
        self.control.calls_to_strike = calls

    def await_strike(self):
        wait_until(lambda: self.control.strike_count, "the fault to strike", timeout=60)

    def leave(self, free_bytes):
        self.control.free_bytes = free_bytes

    def mend(self):
        self.control.calls_to_strike = 0
        self.control.free_bytes = PLENTY

    def lose_power(self, generator):
        """With the server dead, takes back what it had not synced.

        A file keeps some of its unsynced end, or none. A directory keeps all of its unsynced
        creations, renamings and deletions, or none.
        """
        sizes, listings = {}, {}
        for line in self.syncs.read_text().split("\n")[:-1]:
            kind, inode, *rest = line.split()
            if kind == "file":
                sizes[int(inode)] = max(int(rest[0]), sizes.get(int(inode), 0))
            else:
                listings[int(inode)] = dict(entry.split("=") for entry in rest)
        for directory, folders, _ in os.walk(self.root):
            directory = Path(directory)
            if generator.random() < 0.5:
                self._take_back_names(directory, listings.get(directory.stat().st_ino, {}))
            for path in sorted(set(directory.iterdir()) - {directory / name for name in folders}):
                status = path.stat()
                synced = min(sizes.get(status.st_ino, 0), status.st_size)
                size = generator.choice([synced, generator.randint(synced, status.st_size)])
                self.lost_bytes += status.st_size - size
                os.truncate(path, size)
        self._call_all_durable()

    def _take_back_names(self, directory, listing):
        for path in directory.iterdir():
            if listing.get(path.name) != str(path.stat().st_ino):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name, inode in listing.items():
            if not (directory / name).exists() and (self.notes / inode).exists():
                os.link(self.notes / inode, directory / name)

    def _call_all_durable(self):
        for kept in self.notes.glob("[0-9]*"):
            kept.unlink()
        lines = []
        for path in [self.root, *self.root.rglob("*")]:
            status = path.stat()
            if path.is_dir():
                names = [f"{entry.name}={entry.stat().st_ino}" for entry in path.iterdir()]
                lines.append(f"directory {status.st_ino} {' '.join(names)}\n")
            else:
                os.link(path, self.notes / str(status.st_ino))
                lines.append(f"file {status.st_ino} {status.st_size}\n")
        self.syncs.write_text("".join(lines))
