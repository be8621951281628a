"""The units under a real systemd. As one test, it boots once however many workers there are."""

import shlex
from functools import partial

import pytest

from tests.systemd import machine as machines
from tests.systemd.machine import until
from tests.systemd.service import Service, set_up

pytestmark = pytest.mark.slow

_DOCUMENT = "/opt/source/tests/features/files/samples/lease.docx"
# Only under bubblewrap is the first process not systemd.
_WHO_CONFINES = "cat /proc/1/comm"


@pytest.mark.timeout(900)
def test_the_units(tmp_path, subtests):
    if obstacle := machines.obstacle():
        pytest.skip(obstacle)
    with machines.running(tmp_path) as machine:
        assert machine.run("systemctl --version").out.startswith("systemd 252")
        of = partial(Service, machine, set_up(machine))
        user, system = of("owner", system=False), of("owner", system=True)
        for scenario, service in (
            (a_user_unit, user),
            (a_system_unit, system),
            (
                an_account_of_its_own,
                of("aidaemon", system=True, config="/etc/aidaemon/config.toml"),
            ),
            (as_root, of("root", system=True)),
            (folders_in_odd_places, user),
            (a_port_that_is_taken, user),
            (failures_that_last, user),
        ):
            with subtests.test(scenario.__name__):
                try:
                    scenario(service)
                finally:
                    print(service.journal()[-4000:])
                    service.remove()


def does_its_work(service):
    assert service.service("status").out.count("Listening on http://127.0.0.1:") == 1
    ran = service.calls("terminal", command=f"{_WHO_CONFINES}; python -c 'print(6 * 7)'")
    assert "bwrap\n42\n" in ran
    pid = service.show("MainPID")
    limits = service.machine.run(f"grep 'open files' /proc/{pid}/limits").out.split()
    assert int(limits[3]) == min(int(limits[4]), 65_536) > 1024

    service.systemctl("reload aidaemon")
    until(lambda: "Reloaded" in service.journal())
    assert "Up for" in service.cli("status").out
    assert service.show("MainPID") == pid
    service.systemctl("restart aidaemon")
    assert service.cli("ask hello").out == "Hello from the model.\n"
    assert service.show("MainPID") != pid


def is_removed(service):
    service.service("uninstall")
    assert (service.show("LoadState"), service.show("ActiveState")) == ("not-found", "inactive")
    assert service.service("status", check=False).code == 3


def a_user_unit(service):
    service.run(f"mkdir one two && cp {_DOCUMENT} one")
    paths = 'dir = "~/library"\nstray = 1\n[projects.one]\npath = "~/one"\n'
    daemon = 'log_level = "INFO"\npersona = "persona.md"'
    service.configure(paths, daemon)
    service.write(".config/aidaemon/persona.md", "Be brief.")
    service.write("library/sums/SKILL.md", "---\nname: sums\ndescription: Adds up\n---\nRun add.py")
    service.write("library/sums/add.py", "print(40 + 2)")
    service.service("install")
    does_its_work(service)
    assert "unknown key skills.stray" in service.journal("warning")
    assert "Listening on" not in service.journal("warning")

    assert "42" in service.calls("read_execute_skill_file", skill_id="sums", file_path="add.py")
    assert "rent" in service.calls("read_file", "--project one", path="lease.docx").lower()
    job = "sleep 3; echo done > from-a-job"
    chat = "--project one --conversation jobs"
    assert "Job 1" in service.calls("terminal", chat, command=job, background=True)
    until(lambda: service.run("cat one/from-a-job", check=False).out == "done\n")
    tries = "for f in library/new .config/aidaemon/new .config/aidaemon/config.toml two/new new"
    tries += " .config/aidaemon/env .config/aidaemon/credentials"
    tries += "; do touch ~/$f 2> /dev/null && echo $f; done"
    written = service.calls("terminal", command=tries, access="host")
    assert "library/new\n.config/aidaemon/new\n[exit" in written

    service.configure(f'{paths}[projects.two]\npath = "~/two"', daemon)
    service.systemctl("reload aidaemon")
    until(lambda: "projects.two.path" in service.journal("warning"))
    closed, stale = service.findings("service")
    assert "can't write /home/owner/two" in closed
    assert "out of date in ReadWritePaths" in stale

    service.write(service.config, "[daemon")
    service.systemctl("reload aidaemon")
    until(lambda: "The reload failed" in service.journal("err"))
    assert "the old config is in use" in service.service("status").out
    assert "the old config is in use" in service.cli("status", check=False).out
    assert "still serves with the old config" in service.findings("daemon")[0]
    is_removed(service)


def a_system_unit(service):
    service.configure(daemon='state_dir = "~/elsewhere"')
    service.service("install")
    does_its_work(service)
    assert service.findings("service", "sandbox") == []
    # Now only the unit knows where the state is.
    service.configure()
    assert "still serves with the old config" in service.cli("status").out
    is_removed(service)


def an_account_of_its_own(service):
    service.machine.run("install -d -o aidaemon /etc/aidaemon")
    service.configure(daemon='state_dir = "/var/lib/aidaemon"')
    service.machine.run("cp /opt/source/systemd/system/aidaemon.service /etc/systemd/system")
    service.systemctl("enable --now aidaemon")
    does_its_work(service)
    service.machine.run("aidaemon service uninstall --system")
    assert service.show("LoadState") == "not-found"


def as_root(service):
    service.configure()
    assert "Landlock" not in service.service("install").err
    assert "bwrap" in service.calls("terminal", command=_WHO_CONFINES)
    # As the unit was before it was known what root needs.
    with service.dropped_in("CapabilityBoundingSet="):
        assert "Root needs CAP_SETFCAP" in service.service("install").err
        assert "uid map" in service.journal("warning")


def folders_in_odd_places(service):
    places = {"spaced": "/home/owner/a b 100%h $c", "passing": "/var/tmp/project"}
    projects = "".join(f'[projects.{name}]\npath = "{path}"\n' for name, path in places.items())
    service.configure(projects, 'state_dir = "/tmp/state"')
    assert "can't find /var/tmp/project" in service.service("install").err
    service.run(f"mkdir {shlex.join(places.values())}")
    assert "Warning" not in service.service("install").err
    assert "Up for" in service.cli("status").out
    for name, path in places.items():
        service.calls("terminal", f"--project {name}", command="touch made")
        service.run(f"test -e {shlex.quote(path)}/made")


def a_port_that_is_taken(service):
    service.machine.run("systemd-run --unit=squatter python3 -m http.server -d /mnt -b ::1 8123")
    until(lambda: "1FBB" in service.run("cat /proc/net/tcp6").out)
    service.configure('[http]\nhost = "::1"\nport = 8123')
    said = service.service("install", check=False).err
    assert "can't listen on ::1 port 8123" in said
    assert "tried again" in said
    assert "namespace" not in said
    assert "can't listen" in service.journal("err")

    until(lambda: "failed 2 times in a row, so it waits 5 s" in service.journal("warning"))
    service.machine.run("systemctl stop squatter")
    assert "can't listen on ::1 port 8123" in service.service("status", check=False).out
    until(lambda: service.show("ActiveState") == "active")
    assert service.show("NRestarts") == "2"


def failures_that_last(service):
    def stays_stopped(cause):
        for verb in ("install", "status"):
            result = service.service(verb, check=False)
            assert result.code
            assert cause in result.out + result.err
            assert "It stays stopped" in result.out + result.err
        assert (service.show("ActiveState"), service.show("NRestarts")) == ("failed", "0")

    service.configure()
    service.write(".local/state/aidaemon/aidaemon.db", "This is no database. " * 100)
    stays_stopped("file is not a database")
    service.run("rm .local/state/aidaemon/aidaemon.db")
    # With no capabilities in a user namespace, Ubuntu 24.04 fails at the same step.
    with service.dropped_in("PrivateUsers=no\nProtectSystem=no\nProtectHome=no"):
        stays_stopped("218/CAPABILITIES")
        assert "with --system, which keeps the hardening" in service.findings("service")[0]
    with service.dropped_in("ReadWritePaths=/mistyped"):
        stays_stopped("/mistyped: No such file or directory). Create that path")
    with service.dropped_in("EnvironmentFile=/mistyped"):
        assert "Failed to load environment files" in service.service("install", check=False).err

    service.service("install")
    service.configure(daemon='state_dir = "~/moved"')
    service.systemctl("restart aidaemon", check=False)
    assert "run `aidaemon service install` again" in service.service("status", check=False).out
    service.cli("service install --no-hardening")
