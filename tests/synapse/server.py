"""A real Synapse on loopback, which talks to no other server."""

import base64
import json
import secrets
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.environments import environment

SERVER_NAME = "example.test"
_PINS = Path(__file__).with_name("constraints.txt")
_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}
_LIMITS = {
    **dict.fromkeys(
        ("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room"), _UNLIMITED
    ),
    **dict.fromkeys(("rc_key_requests", "rc_media_create", "rc_profile"), _UNLIMITED),
    "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _UNLIMITED),
    "rc_joins": {"local": _UNLIMITED},
    "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _UNLIMITED),
}


def install():
    return environment(_PINS, "matrix-synapse")


def _config(folder, port):
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    return {
        "server_name": SERVER_NAME,
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key": f"ed25519 a_test {base64.b64encode(secrets.token_bytes(32)).decode()}",
        "macaroon_secret_key": secrets.token_hex(),
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "send_federation": False,
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "presence": {"enabled": False},
        "push": {"enabled": False},
        **_LIMITS,
    }


@contextmanager
def running(folder):
    """Gives its URL once it answers."""
    python = install()
    folder.mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config, log = folder / "homeserver.yaml", folder / "synapse.log"
    config.write_text(json.dumps(_config(folder, port)))
    command = [python, "-m", "synapse.app.homeserver", "--config-path", config]
    with (
        log.open("wb") as out,
        subprocess.Popen(command, cwd=folder, env={}, stdout=out, stderr=out) as process,
    ):
        try:
            deadline = time.monotonic() + 100
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Synapse didn't start:\n{log.read_text()[-3000:]}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
