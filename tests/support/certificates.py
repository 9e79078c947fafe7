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
    def openssl(arguments):
        command = [tools.openssl(), *arguments.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def issue(name, subject, extras):
        openssl(
            "req -x509 -days 7 -noenc -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
            f"-subj {subject} -keyout {name}.key -out {name}.crt {extras}"
        )

    issue("ca", "/CN=test-ca", "-addext keyUsage=critical,keyCertSign")
    for name, subject in _LEAVES.items():
        issue(
            name,
            subject,
            "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE "
            "-addext subjectAltName=IP:127.0.0.1,DNS:localhost",
        )
    openssl("ecparam -genkey -noout -name prime256v1 -out accounts.key")
