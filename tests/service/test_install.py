import pytest

from aidaemon.core.errors import ConfigError
from aidaemon.settings import load_config
from tests.fakes.model import KEY

UNIT = ".config/systemd/user/aidaemon.service"
FORGET = ("clean --what=runtime aidaemon.service", "reset-failed aidaemon.service")


async def test_install_status_and_uninstall(site, stand_ins, home, monkeypatch):
    site.config_file.write_text(site.model.toml().replace(KEY, "${MY_KEY}"))
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "odd place"))
    installed = await site.cli("service", "install")
    assert installed.code == 0, installed.err
    assert "loginctl enable-linger" in installed.err
    unit = (home / UNIT).read_text()
    assert f'Environment="PATH={stand_ins.folder}:' in unit
    assert KEY not in unit + installed.err
    assert (home / ".config/aidaemon/credentials/MY_KEY").stat().st_mode & 0o777 == 0o600

    monkeypatch.delenv("MY_KEY")
    config = load_config(site.config_file)
    assert config.servers[0].api_key == KEY
    assert f'Environment="STATE_DIRECTORY={config.state_dir}"' in unit

    stand_ins.add("loginctl", "Linger=yes")
    status = (await site.cli("service", "status", "--json")).json
    assert (status["state"], status["warning"]) == ("active", None)
    assert (await site.cli("service", "uninstall")).code == 0
    assert not (home / UNIT).exists()
    assert [change.removeprefix("systemctl --user ") for change in stand_ins.changes] == [
        *("daemon-reload", "enable aidaemon.service", "stop aidaemon.service"),
        *(*FORGET, "start aidaemon.service"),
        *("disable --now aidaemon.service", *FORGET, "daemon-reload"),
    ]
    stand_ins.add("systemctl", "LoadState=not-found\nActiveState=inactive")
    assert (await site.cli("service", "status")).code == 3


async def test_the_system_unit(site, stand_ins):
    stand_ins.add("install")
    assert (await site.cli("service", "install", "--system")).code == 0
    assert stand_ins.changes[0].endswith(" /etc/systemd/system/aidaemon.service")
    assert stand_ins.changes[-1] == "systemctl start aidaemon.service"


async def test_a_config_gets_only_one_unit(site, stand_ins):
    stand_ins.add("systemctl", "ActiveState=inactive")
    assert (await site.cli("service", "install")).code == 0
    before = stand_ins.changes
    stand_ins.add("install")
    assert "service uninstall` first" in (await site.cli("service", "install", "--system")).err
    assert stand_ins.changes == before


async def test_a_failed_start_points_to_the_log(site, stand_ins):
    stand_ins.add("systemctl", fails_on="start")
    result = await site.cli("service", "install")
    assert result.code == 1
    assert "It broke.\nIts log: journalctl --user" in result.err


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ("ActiveState=failed\nStatusText=Failed: No luck.", "No luck. It stays stopped"),
        ("ActiveState=activating\nStatusText=Failed: No luck.", "No luck. It will be tried again"),
        ("ActiveState=failed\nExecMainStatus=218", "with --system, which keeps the hardening"),
        ("ActiveState=failed\nStatusText=Failed: Read-only file system.", "install` again"),
        ("ActiveState=failed\nExecMainStatus=203", "can't run its Python"),
        ("ActiveState=failed\nExecMainStatus=1\nInvocationID=1f", 'said "No module named x"'),
        ("ActiveState=activating\nSubState=auto-restart\nResult=watchdog", "the watchdog. It will"),
    ],
)
async def test_status_gives_the_cause(site, stand_ins, state, cause):
    stand_ins.add("systemctl", state)
    stand_ins.add("journalctl", "No module named x")
    status = await site.cli("service", "status", "--json")
    assert (status.code, status.json["status"]) == (3, None)
    assert cause in status.json["cause"]


@pytest.mark.parametrize("state", ["ExecMainStatus=226", "Result=resources"])
async def test_a_missing_path_is_quoted_and_not_put_down_to_namespaces(site, stand_ins, state):
    stand_ins.add("systemctl", f"ActiveState=failed\nInvocationID=1f\n{state}")
    stand_ins.add("journalctl", "aidaemon.service: /gone: No such file or directory\nIt failed.")
    cause = (await site.cli("service", "status", "--json")).json["cause"]
    assert "/gone: No such file or directory)." in cause
    assert "user namespace" not in cause


async def test_one_that_has_stopped_is_not_stopping(site, stand_ins):
    stand_ins.add("systemctl", "ActiveState=inactive\nMainPID=0\nStatusText=Stopping")
    assert (await site.cli("service", "status", "--json")).json["status"] is None


async def test_it_is_not_installed_over_a_daemon_started_by_hand(daemon, stand_ins):
    assert "Stop that first" in (await daemon.cli("service", "install")).err
    assert stand_ins.changes == []


async def test_doctor_on_the_service(site, stand_ins, home):
    (home / UNIT).parent.mkdir(parents=True)
    (home / UNIT).touch()
    stand_ins.add("systemctl", 'ActiveState=failed\nEnvironment="A=b c" PATH=/usr/bin:/bin')
    stand_ins.add("only-mine")
    site.write_skill("needy", header="metadata:\n  aidaemon/programs: only-mine, sh")
    site.config_file.chmod(0o644)
    findings = (await site.cli("doctor", "--json")).json
    said = [f["message"] for f in findings if f["check"] in ("service", "permissions")]
    expected = ("chmod 600", "It has failed", "Linger is off", "only-mine, which is not on")
    assert [part in message for part, message in zip(expected, said, strict=True)] == [True] * 4


def test_credentials_from_systemd(tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "GROQ_API_KEY").write_text("from-a-file\n")
    assert (load_config().servers[0].name, load_config().secrets[-1]) == ("groq", "from-a-file")
    assert load_config().variables == {"GROQ_API_KEY"}
    monkeypatch.setenv("GROQ_API_KEY", "from-the-environment")
    assert load_config().servers[0].api_key == "from-the-environment"

    (tmp_path / "config.toml").write_text('[http]\ntoken = "${MY_TOKEN}"')
    with pytest.raises(ConfigError, match=f"in the file {tmp_path}/MY_TOKEN"):
        load_config(tmp_path / "config.toml")
    (tmp_path / "MY_TOKEN").write_bytes(b"\xff\xfe")
    with pytest.raises(ConfigError, match="not UTF-8"):
        load_config(tmp_path / "config.toml")
