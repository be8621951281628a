"""The tool that installs packages which a skill names only in its text."""

from pydantic import Field

from aidaemon.core.errors import InvalidInput
from aidaemon.core.packages import named
from aidaemon.core.tools import Arguments, ToolContext, ToolResult
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.tools.base import JobTool, NameList


class PackageArguments(Arguments):
    pip: NameList = Field(default_factory=list)
    npm: NameList = Field(default_factory=list)
    skill: str = Field("", description="Default: the active skill")


class InstallPackages(JobTool[PackageArguments]):
    name = "install_packages"
    description = (
        "Install packages for scripts and commands. "
        "They last. The owner is asked, so name all in one call."
    )
    arguments = PackageArguments
    # An install that was cut off has changed nothing.
    read_only = True

    async def run(self, args: PackageArguments, context: ToolContext) -> ToolResult:
        call = await self._call(args, context)
        environment, problems = await self.runner.install(call)
        names = ", ".join(package.requirement for package in environment.packages)
        text = "\n".join([f"Installed for {call.place.title}: {names}.", *problems])
        return ToolResult(text, untrusted=call.source if problems else "")

    async def _call(self, args: PackageArguments, context: ToolContext) -> Call:
        if not (packages := named(args.pip, args.npm)):
            raise InvalidInput('Name the packages, as in {"pip": ["openpyxl"]}.')
        place = await self.places.find(context, args.skill, lasting=True)
        return await self.consent.on_this_host(Call(place, context, packages=packages))
