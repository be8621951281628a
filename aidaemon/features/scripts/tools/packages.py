"""The tool that installs packages which a skill names only in its text."""

from typing import Any

from pydantic import Field

from aidaemon.core.errors import InvalidInput
from aidaemon.core.packages import Package
from aidaemon.core.tools import Arguments, Question, Tool, ToolContext, ToolResult
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.runner import Runner
from aidaemon.features.scripts.tools.places import Names, PlaceFinder


class PackageArguments(Arguments):
    pip: Names = Field(default_factory=list)
    npm: Names = Field(default_factory=list)
    skill: str = Field("", description="Default: the active skill")


class InstallPackages(Tool[PackageArguments]):
    name = "install_packages"
    description = (
        "Install packages for scripts and commands. "
        "They last. The owner is asked, so name all in one call."
    )
    arguments = PackageArguments

    def __init__(self, places: PlaceFinder, runner: Runner) -> None:
        self._places = places
        self._runner = runner

    @property
    def parameters(self) -> dict[str, Any]:
        return self._places.offered(super().parameters)

    def is_read_only(self, args: PackageArguments) -> bool:
        """An install that was cut off has changed nothing."""
        return True

    async def approval(self, args: PackageArguments, context: ToolContext) -> Question | None:
        return await self._runner.question(await self._call(args, context))

    async def run(self, args: PackageArguments, context: ToolContext) -> ToolResult:
        call = await self._call(args, context)
        environment, problems = await self._runner.install(call)
        names = ", ".join(package.requirement for package in environment.packages)
        text = "\n".join([f"Installed for {call.place.title}: {names}.", *problems])
        return ToolResult(text, untrusted=call.source if problems else "")

    async def _call(self, args: PackageArguments, context: ToolContext) -> Call:
        pip = [Package.of("pip", name) for name in args.pip]
        npm = [Package.of("npm", name) for name in args.npm]
        if not (pip or npm):
            raise InvalidInput('Name the packages, as in {"pip": ["openpyxl"]}.')
        place = await self._places.find(context, args.skill, lasting=True)
        return Call(place, context, packages=tuple(dict.fromkeys([*pip, *npm])))
