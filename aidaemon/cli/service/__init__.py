"""aidaemon service ..."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from aidaemon.cli.session import session
from aidaemon.core.errors import AidaemonError, Conflict, InvalidInput, NotFound, StorageError
from aidaemon.store import lock
from aidaemon.ui.output import AsJson, remark, show, show_json

if TYPE_CHECKING:
    from aidaemon.config.load import Config

app = typer.Typer(name="service", help="Run the daemon under systemd.", no_args_is_help=True)

System = Annotated[bool, typer.Option("--system", help="The system's unit, not your own.")]

# As `systemctl status` has it.
_NOT_RUNNING = 3


@app.command()
def install(
    context: typer.Context,
    system: System = False,
    hardening: Annotated[bool, typer.Option(help="Have systemd confine the daemon.")] = True,
    only_print: Annotated[bool, typer.Option("--print", help="Only print the unit.")] = False,
) -> None:
    """Write a unit that runs this aidaemon as you, with this config and PATH, and start it."""
    from aidaemon.cli.service import failure, folders, unit
    from aidaemon.cli.service.manager import Manager
    from aidaemon.engine.status import Monitor

    if os.geteuid() == 0 and os.environ.get("SUDO_USER", "root") != "root":
        raise InvalidInput(
            "Under sudo the service would get root's config and state folder. Run this as "
            "yourself; with --system it calls sudo where it has to."
        )
    config, manager = session(context).config, Manager(system)
    text = unit.render(config, system=system, hardened=hardening)
    if only_print:
        show(text.rstrip())
        return
    if unit.is_for(Manager(not system).unit_text() or "", config):
        flag = "" if system else " --system"
        raise Conflict(
            f"{Manager(not system).unit_file} already runs this config, and only one of two units "
            f"could start. Run `aidaemon service uninstall{flag}` first."
        )
    service_pid, holder = manager.state().get("MainPID"), lock.holder(config.state_dir)
    if holder and not holder.transient and str(holder.pid) != service_pid:
        raise Conflict(f"aidaemon is already running, as process {holder.pid}. Stop that first.")
    _prepare(config)
    manager.write_unit(text)
    remark(f"Wrote {manager.unit_file}")
    manager.do("enable", unit.NAME)
    try:
        manager.start_afresh()
    except AidaemonError as error:
        cause = failure.cause(manager, manager.state()) or error
        raise AidaemonError(
            f"The service did not start. {cause}\nIts log: {manager.journal_command}"
        ) from error
    show(f"The service is running. Its log: {manager.journal_command}")
    if hardening:
        writable = ", ".join(map(str, folders.writable(config)))
        remark(f"It can write only {writable}. For more, add ReadWritePaths= in `systemctl edit`.")
    if session(context).is_served:
        for finding in session(context).call(Monitor.complaints):
            remark(f"Warning: {finding.check}: {finding.message}")
    _advise(config, manager.linger_problem())


@app.command()
def uninstall(system: System = False) -> None:
    """Stop the service and remove its unit. The config and the state stay."""
    from aidaemon.cli.service.manager import Manager

    manager = Manager(system)
    if manager.state().get("LoadState") == "not-found":
        raise NotFound(f"There is no {manager.unit_file}. {_try_the_other(system)}")
    manager.do("disable", "--now", manager.unit_file.name)
    manager.forget_failures()
    manager.remove_unit()
    show(f"Removed {manager.unit_file}. The config, the credentials and the state stay.")


@app.command()
def status(system: System = False, as_json: AsJson = False) -> None:
    """Show what systemd says of the service. Exits with 3 unless it is running."""
    from aidaemon.cli.service import failure
    from aidaemon.cli.service.manager import Manager

    manager = Manager(system)
    state = manager.state()
    installed = state.get("LoadState") != "not-found"
    cause = failure.cause(manager, state)
    report = {
        "unit": str(manager.unit_file) if installed else None,
        "state": state.get("ActiveState"),
        "at_boot": state.get("UnitFileState"),
        # systemd keeps the last words of one that has stopped.
        "status": None if cause or state.get("MainPID") == "0" else state.get("StatusText"),
        "cause": cause,
        "log": manager.journal_command,
        "warning": manager.linger_problem() if installed else None,
    }
    if as_json:
        show_json(report)
    elif installed:
        lines = (f"{k.replace('_', ' ').capitalize()}: {v}" for k, v in report.items() if v)
        show("\n".join(lines))
    else:
        show(f"Not installed; `aidaemon service install` does that. {_try_the_other(system)}")
    if report["state"] not in ("active", "reloading"):
        raise typer.Exit(_NOT_RUNNING)


def _try_the_other(system: bool) -> str:
    return "For your own unit, leave out --system." if system else "For the system's, add --system."


def _prepare(config: "Config") -> None:
    """Make what the confined service can't, and keep what only this shell knows."""
    from aidaemon.cli.service import folders
    from aidaemon.config.load import user_config_path
    from aidaemon.config.variables import environment_file, own_credentials
    from aidaemon.core.files import write_atomically

    try:
        for folder in folders.own(config):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        if config.path is None:
            write_atomically(user_config_path(), b"# `aidaemon init` fills this in.\n", 0o600)
        # systemd can make read-only only what is there, and the daemon could make the rest.
        guarded = folders.kept_read_only(config)
        if own_credentials().resolve() in guarded:
            own_credentials().mkdir(0o700, parents=True, exist_ok=True)
        if (file := environment_file().resolve()) in guarded and not file.exists():
            write_atomically(file, b"", 0o600)
        # systemd sets these itself.
        for name in sorted(config.variables & os.environ.keys() - {"HOME", "USER", "PATH"}):
            own_credentials().mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(own_credentials() / name, os.fsencode(os.environ[name]), 0o600)
            remark(f"Saved ${name} for the service, in {own_credentials() / name}")
    except OSError as error:
        raise StorageError(
            f"{error.filename} can't be written: {error.strerror}. Check its permissions."
        ) from error


def _advise(config: "Config", linger_problem: str | None) -> None:
    from aidaemon.config.load import user_config_path

    if linger_problem:
        remark(f"Warning: {linger_problem}")
    if os.geteuid() == 0:
        remark("Warning: it runs as root, which weakens the sandbox. Use an ordinary account.")
    if config.path not in (None, user_config_path()):
        remark(f"For commands to reach it from any folder, set AIDAEMON_CONFIG={config.path}")
