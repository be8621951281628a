"""Adds the commands in each feature's `cli` module."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import typer
from typer.core import TyperGroup

from aidaemon.app import FEATURES
from aidaemon.cli.deferring import defer


class WithFeatures(TyperGroup):
    """Features are imported only for a command that isn't the shell's own, or to list them all."""

    _complete = False

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            self._add_features()
        return self.commands.get(cmd_name)

    def list_commands(self, ctx: Any) -> list[str]:
        self._add_features()
        return super().list_commands(ctx)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        found = super().resolve_command(ctx, args)
        _summarise(found[1])
        return found

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        self._add_features()
        _summarise(self)
        super().format_commands(ctx, formatter)

    def _add_features(self) -> None:
        if self._complete:
            return
        self._complete = True
        from aidaemon.core import entry_points

        # So a `cli` module loads the rest of its feature only as a command comes to use it.
        defer(*(built_in := [f"aidaemon.features.{name}" for name in FEATURES]))
        for package in built_in:
            self._add(package)
        for entry in entry_points.installed():
            if entry.group == entry_points.FEATURES:
                with entry_points.left_out_if_broken(entry):
                    self._add(entry.module)

    def _add(self, package: str) -> None:
        if hasattr(import_module(package), "__path__") and find_spec(f"{package}.cli"):
            own = typer.Typer(rich_markup_mode=None)
            own.add_typer(import_module(f"{package}.cli").app)
            _merge(self, typer.main.get_group(own))


def _summarise(group: object) -> None:
    """A list of commands then wraps each one's first sentence, which Typer would cut off."""
    if isinstance(group, TyperGroup):
        for command in group.commands.values():
            command.short_help = command.get_short_help_str(limit=200)


def _merge(group: TyperGroup, more: TyperGroup) -> None:
    """Several features may add to one group, such as `skills`."""
    for name, command in more.commands.items():
        known = group.commands.setdefault(name, command)
        if known is not command:
            if not (isinstance(known, TyperGroup) and isinstance(command, TyperGroup)):
                raise ValueError(f"There is a command {name} already. Choose another name.")
            known.help = known.help or command.help
            known.no_args_is_help |= command.no_args_is_help
            _merge(known, command)
            known.commands = dict(sorted(known.commands.items()))
