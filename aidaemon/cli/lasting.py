"""The way to the operations for a command that reads for hours, while daemons come and go."""

import sys
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from aidaemon.cli.session import Session
from aidaemon.config.load import Config, config_from, user_config_path
from aidaemon.config.trust import Untrusted
from aidaemon.settings import load_config, schema
from aidaemon.skills.vault import FILE_NAME as SECRETS
from aidaemon.store.database import commits_by_others
from aidaemon.store.lock import Endpoint
from aidaemon.ui.session import Operation, P, T, Unreachable


class Lasting(Session):
    """One call at a time. Its own app holds no lock, and is kept while no other process writes."""

    is_lasting = True

    def __init__(self, config_path: Path | None, stack: ExitStack) -> None:
        super().__init__(config_path, stack.enter_context(ExitStack()))
        # What the config and the app were made from.
        self._config_stamp: object = None
        self._app_stamp: object = None

    @cached_property
    def config(self) -> Config:
        """Nobody can be asked, and the current folder may be anyone's repository."""
        try:
            config = load_config(self.config_path)
        except Untrusted as untrusted:
            print(f"Warning: {untrusted.file} is not trusted, so it is ignored.", file=sys.stderr)
            usual = user_config_path()
            config = load_config(usual) if usual.exists() else config_from("", schema())
        for warning in config.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        self._config_stamp = _stamp(config.path or user_config_path())
        return config

    def call(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        if _stamp(self.config.path or user_config_path()) != self._config_stamp:
            del self.config
            self._close_app()
        # A daemon may stop in the middle of a call, which only reads and so can be repeated.
        with suppress(Unreachable):
            return super().call(operation, *args, **kwargs)
        return super().call(operation, *args, **kwargs)

    def running_daemon(self) -> Endpoint | None:
        if (endpoint := super().running_daemon()) or self._is_stale():
            self._close_app()
        if not endpoint and self._app_stamp is None:
            self._app_stamp = self._stored()
        return endpoint

    def _is_stale(self) -> bool:
        return self._app_stamp is not None and self._app_stamp != self._stored()

    def _stored(self) -> object:
        runner, app = self._own_app
        # A restore puts another file in the database's place.
        inode = app.db.path.stat().st_ino if app.db.path.exists() else None
        commits = runner.run(app.db.write(commits_by_others))
        indexed = runner.run(app.search.cache_version())
        return inode, commits, indexed, _stamp(self.config.state_dir / SECRETS)

    def _close_app(self) -> None:
        self._app_stamp = None
        vars(self).pop("_own_app", None)
        self._stack.close()


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        info = file.stat()
        return info.st_ino, info.st_ctime_ns
    return None
