"""The variables and files by which a job finds its way to the network."""

import os
import socket
from pathlib import Path

from aidaemon.sandbox.job import Job
from aidaemon.sandbox.plan import JobPlan

PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
CERTIFICATES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", "DENO_CERT"),
)


def own_certificates() -> dict[str, str]:
    names = (*CERTIFICATES, "SSL_CERT_DIR")
    return {name: value for name in names if (value := os.environ.get(name, "")).startswith("/")}


def own_proxies() -> dict[str, str]:
    """For a job outside the sandbox: those that hold no password."""
    names = (*PROXIES, *(name.upper() for name in PROXIES))
    return {n: v for n in names if (v := os.environ.get(n)) and not {"@", "?"} & set(v)}


def lead_to_gate(plan: JobPlan, job: Job, port: int) -> None:
    assert job.gate
    url = f"http://job:{job.gate.password}@127.0.0.1:{port}"
    direct = "" if job.proxied_loopback else "localhost,127.0.0.1,::1"
    proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
    plan.env |= proxies | {name.upper(): value for name, value in proxies.items()}
    if job.certificates:
        bundle = str(Path(plan.scratch, "certificates.pem"))
        plan.files[bundle] = job.certificates
        plan.env |= dict.fromkeys((*CERTIFICATES, "npm_config_cafile"), bundle)


def name_files() -> dict[str, bytes]:
    """For /etc. The machine's own would give addresses that the job can't reach."""
    return {
        "hosts": f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n".encode(),
        "resolv.conf": b"nameserver 127.0.0.1\nsearch .\n",
    }
