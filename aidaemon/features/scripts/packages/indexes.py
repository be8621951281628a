"""The user's own settings for pip and npm, in a form that an install in the sandbox can use.

It runs both programs on the host to ask them, so it is called in a thread.
"""

import ast
import base64
import json
import netrc
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from aidaemon.core.errors import AidaemonError
from aidaemon.net.proxy.permit import ANY_HOST, Permit, Secret, host_pattern

# Those that say where packages come from. Others, such as `user`, would say where they go.
_PIP_PLACES = ("index-url", "extra-index-url", "find-links", "constraint", "cert")
_PIP_OTHERS = (
    *("no-index", "trusted-host", "timeout", "default-timeout", "retries", "pre"),
    *("only-binary", "no-binary", "uploaded-prior-to"),
)
_NPM_OTHERS = ("strict-ssl", "cafile", "ignore-scripts", "nodedir", "before", "min-release-age")


@dataclass
class Indexes:
    confined: bool
    env: dict[str, str] = field(default_factory=dict)
    readable: list[Path] = field(default_factory=list)
    # The user chose these, so they may be on a private network.
    hosts: list[str] = field(default_factory=list)
    proxy: str = ""
    ca_file: str = ""
    # It holds a private key, so it is not for the job.
    client_certificate: str = ""
    passwords: list[Secret] = field(default_factory=list)

    def read(self, managers: Collection[str], pip: Path) -> Permit:
        """Fills in `env` and `readable` for the job, and gives what it may reach."""
        if "pip" in managers:
            self._read_pip(pip)
        if "npm" in managers:
            self._read_npm()
        if self.client_certificate:
            # The proxy shows it, and opens HTTPS only to a host that has a secret.
            for host in self.hosts:
                self._hide(host, secrets.token_hex())
            if not self.confined:
                self.env["PIP_CLIENT_CERT"] = self.client_certificate
        # An index sends its files from hosts of its own choosing, and the job holds no user's data.
        trusted = tuple(map(host_pattern, self.hosts))
        return Permit(
            (ANY_HOST, *trusted),
            tuple(self.passwords),
            trusted,
            self.proxy,
            self.ca_file,
            self.client_certificate,
            only_reads=True,
        )

    def _hide(self, host: str, password: str) -> str:
        """What the job gets in its place, since a package's build code runs there."""
        placeholder, hosts = f"aidaemon_{secrets.token_hex(12)}", (host_pattern(host),)
        self.passwords.append(Secret("the index's password", placeholder, password, hosts))
        return placeholder if self.confined else password

    def _read_pip(self, pip: Path) -> None:
        settings = _pip_settings(pip)
        self.proxy = settings.get("proxy", self.proxy)
        self.ca_file = os.path.expanduser(settings.get("cert", self.ca_file))  # noqa: PTH111
        self.client_certificate = os.path.expanduser(settings.get("client-cert", ""))  # noqa: PTH111
        for name in (*_PIP_PLACES, *_PIP_OTHERS):
            if value := settings.get(name):
                words = map(self._place, value.split()) if name in _PIP_PLACES else [value]
                self.env[f"PIP_{name.upper().replace('-', '_')}"] = " ".join(words)
        self.env["PIP_CONFIG_FILE"] = os.devnull

    def _read_npm(self) -> None:
        settings, lines = _npm_settings(), []
        self.proxy = settings.get("https-proxy") or settings.get("proxy") or self.proxy
        self.ca_file = settings.get("cafile", self.ca_file)
        self.readable += (Path(settings[n]) for n in ("cafile", "nodedir") if n in settings)
        for name, value in settings.items():
            if name.endswith("registry") and "://" in value:
                lines.append(f"{name}={self._place(value)}")
            elif name.startswith("//"):
                lines.append(f"{name}={self._npm_credential(name, value)}")
            elif name in _NPM_OTHERS:
                lines.append(f"{name}={value}")
        self.env["AIDAEMON_NPMRC"] = "\n".join(lines)

    def _place(self, text: str) -> str:
        url = urlsplit(text)
        if url.scheme not in ("http", "https"):
            path = Path(os.path.expanduser(unquote(url.path) if url.scheme else text))  # noqa: PTH111
            # A folder of links leads to the files beside it.
            self.readable.append(path.parent if path.name == "simple" else path)
            return text if url.scheme else str(path)
        host = url.netloc.rpartition("@")[2]
        self.hosts.append(host)
        user, password = unquote(url.username or ""), unquote(url.password or "")
        if not user:
            user, password = _netrc(url.hostname or "")
        if not user:
            return text
        # A token may stand alone, as the user's name.
        parts = [user, self._hide(host, password)] if password else [self._hide(host, user)]
        credentials = ":".join(quote(part, safe="") for part in parts)
        return url._replace(netloc=f"{credentials}@{host}").geturl()

    def _npm_credential(self, name: str, value: str) -> str:
        host, kind = urlsplit(name).netloc, name.rpartition(":")[2]
        if kind == "_authToken":
            return self._hide(host, value)
        if kind not in ("_auth", "_password"):
            return value
        try:
            plain = base64.b64decode(value).decode()
        except ValueError:
            raise AidaemonError(f"npm's setting {name} is not Base64. Correct it.") from None
        user, colon, password = plain.partition(":") if kind == "_auth" else ("", "", plain)
        return base64.b64encode(f"{user}{colon}{self._hide(host, password)}".encode()).decode()


def _pip_settings(pip: Path) -> dict[str, str]:
    listing = _ask("pip", sys.executable, str(pip), "config", "list")
    found = re.findall(r"^([\w:]+)\.([\w-]+)=(.*)$", listing, re.MULTILINE)
    settings = {
        name: ast.literal_eval(value)
        for wanted in ("global", "install", ":env:")
        for section, name, value in found
        if section == wanted
    }
    if "index-url" not in settings and "no-index" not in settings:
        usage = _ask("pip", sys.executable, str(pip), "download", "--help")
        if default := re.search(r"--index-url.*?\(default:? (http[^\s)]+)", usage, re.DOTALL):
            settings["index-url"] = default[1]
    return settings


def _npm_settings() -> dict[str, str]:
    # It leaves passwords out of its answer, so the files that it names are read too.
    known = json.loads(_ask("npm", "npm", "config", "list", "--json"))
    settings = {"registry": known["registry"]}
    for file in (known["globalconfig"], known["userconfig"]):
        with suppress(OSError):
            settings |= _npmrc(Path(file).read_text("utf-8-sig", "replace").splitlines())
    for variable, value in os.environ.items():
        if variable.lower().startswith("npm_config_"):
            name = variable[len("npm_config_") :]
            settings[name if name.startswith("//") else name.lower().replace("_", "-")] = value
    return settings


def _npmrc(lines: Iterable[str]) -> dict[str, str]:
    pairs = (line.partition("=") for line in lines if not line.lstrip().startswith(("#", ";")))
    return {
        name.strip(): os.path.expandvars(value.strip().strip("\"'")) for name, _, value in pairs
    }


def _netrc(host: str) -> tuple[str, str]:
    with suppress(OSError, netrc.NetrcParseError):
        if found := netrc.netrc(os.environ.get("NETRC")).authenticators(host):
            return found[0], found[2] or ""
    return "", ""


def _ask(name: str, *command: str) -> str:
    env = {**os.environ, "COLUMNS": "1000", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_QUIET": "0"}
    try:
        return subprocess.run(
            command, env=env, cwd="/", input="", capture_output=True, text=True, check=True
        ).stdout
    except FileNotFoundError:
        raise AidaemonError(
            "npm is not on the daemon's PATH. Install Node.js, which brings it."
        ) from None
    except subprocess.CalledProcessError:
        raise AidaemonError(
            f"{name} can't read its own settings. Run `{name} config list` to see why."
        ) from None
