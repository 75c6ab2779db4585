"""Throwaway certificates."""

import os
import subprocess


def self_signed(directory, name="server"):
    """The paths of a certificate for 127.0.0.1 and of its key, with the directory's owner."""
    certificate, key = directory / f"{name}.pem", directory / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    os.chown(key, directory.stat().st_uid, -1)
    return certificate, key
