"""The keys of one throwaway cluster."""

import subprocess

from support import tools

_LEAVES = {
    "server": "/CN=server",
    # The plugin runs as admin. The other two have their own names to stay out of the audit log.
    "admin": "/O=system:masters/CN=admin",
    "controllers": "/O=system:masters/CN=system:kube-controller-manager",
    "harness": "/O=system:masters/CN=harness",
}


def write_all(folder):
    _new_pair(folder, "ca", "/CN=test-ca", "-addext keyUsage=critical,keyCertSign")
    for name, subject in _LEAVES.items():
        issue(folder, name, subject)
    _openssl(folder, "ecparam -genkey -noout -name prime256v1 -out accounts.key")


def issue(folder, name, subject, host="localhost"):
    """Write NAME.crt and NAME.key, signed by the cluster's authority."""
    _new_pair(
        folder,
        name,
        subject,
        "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE "
        f"-addext subjectAltName=IP:127.0.0.1,DNS:{host}",
    )


def _new_pair(folder, name, subject, extras):
    _openssl(
        folder,
        "req -x509 -days 7 -noenc -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
        f"-subj {subject} -keyout {name}.key -out {name}.crt {extras}",
    )


def _openssl(folder, arguments):
    command = [tools.openssl(), *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
