"""aidaemon as it is installed in the machine, and each kind of unit as its user handles it."""

import json
import shlex
from contextlib import contextmanager

from tests.systemd.machine import until

_SET_UP = """
python3 -m venv --without-pip /opt/aidaemon
printf '/opt/source\\n/opt/packages\\n' > /opt/aidaemon/lib/python3.11/site-packages/tests.pth
printf '#!/opt/aidaemon/bin/python\\nimport aidaemon.__main__\\n' > /opt/aidaemon/bin/aidaemon
chmod +x /opt/aidaemon/bin/aidaemon
useradd --create-home owner
useradd --system --home-dir /var/lib/aidaemon --create-home aidaemon
echo 'owner ALL=NOPASSWD: ALL' > /etc/sudoers.d/owner
echo "127.0.0.1 localhost $(uname -n)" > /etc/hosts
loginctl enable-linger owner root
systemctl start user@0 "user@$(id -u owner)"
systemd-run --unit=model -p StandardOutput=file:/run/provider.toml \\
    /opt/aidaemon/bin/python -m tests.systemd.model
"""


def set_up(machine):
    """Gives the config of the model that it starts."""
    machine.run(_SET_UP)
    return until(lambda: machine.run("cat /run/provider.toml", check=False).out)


class Service:
    def __init__(self, machine, provider, user, *, system, config=".config/aidaemon/config.toml"):
        self.machine, self.user, self.config = machine, user, config
        self._provider = provider
        self.flags = "--system" if system else ""
        self._scope = "" if system else "--user"
        # Who may manage the unit, and read its log.
        self._admin = "root" if system else user

    def run(self, script, **options):
        return self.machine.run(script, self.user, **options)

    def cli(self, arguments, check=True):
        return self.run(f"aidaemon --config {self.config} {arguments}", check=check)

    def service(self, verb, check=True):
        return self.cli(f"service {verb} {self.flags}", check)

    def systemctl(self, arguments, check=True):
        return self.machine.run(f"systemctl {self._scope} {arguments}", self._admin, check=check)

    def show(self, name):
        return self.systemctl(f"show aidaemon --value --property={name}").out.strip()

    def journal(self, priority="debug"):
        query = f"journalctl {self._scope} -u aidaemon -t aidaemon -o cat -p {priority}"
        return self.machine.run(query, self._admin).out

    def write(self, path, text):
        self.run(f'mkdir -p "$(dirname {path})" && cat > {path}', stdin=text)

    def configure(self, extra="", daemon=""):
        quiet = '[memory]\nnotice = false\n[skills]\nembeddings = "off"\nscripts = "allow"\n'
        self.write(self.config, f"[daemon]\n{daemon}\n{self._provider}{quiet}{extra}\n")

    @contextmanager
    def dropped_in(self, settings):
        top = "~/.config/systemd/user" if self._scope else "/etc/systemd/system"
        folder = f"{top}/aidaemon.service.d"
        script = f"mkdir -p {folder} && cat > {folder}/test.conf"
        self.machine.run(script, self._admin, f"[Service]\n{settings}\n")
        try:
            yield
        finally:
            self.machine.run(f"rm -r {folder}", self._admin)

    def calls(self, tool, options="", /, **arguments):
        """What the tool gave the model."""
        message = shlex.quote(json.dumps({"tool": tool, **arguments}))
        return self.cli(f"ask --yes {options} {message}").out

    def findings(self, *checks):
        """What doctor finds wrong."""
        found = self.cli("doctor --json", check=False).json
        return [f["message"] for f in found if f["check"] in checks and f["level"] != "ok"]

    def remove(self):
        """Whatever a scenario left, also one that failed."""
        self.systemctl("disable --now aidaemon", check=False)
        self.systemctl("reset-failed", check=False)
        self.machine.run("rm -rf /etc/systemd/system/aidaemon.service /run/aidaemon")
        self.run("rm -rf .config/systemd .config/aidaemon .local/state/aidaemon")
        self.systemctl("daemon-reload")
