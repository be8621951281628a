"""aidaemon doctor"""

import os
from dataclasses import asdict

import typer

from aidaemon.cli.session import session
from aidaemon.ui.findings import Finding
from aidaemon.ui.output import AsJson, show, show_json


def doctor(context: typer.Context, as_json: AsJson = False) -> None:
    """Check the config, model, database, skills, channels and service, and name each fix."""
    import asyncio

    from aidaemon.cli.doctor.checks import run_checks

    findings: list[Finding] = []

    def report(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            show(f"{finding.level:<8}{finding.check}: {finding.message}")

    asyncio.run(run_checks(session(context), report))
    if as_json:
        show_json([asdict(finding) for finding in findings])
    if failed := {finding.check for finding in findings if finding.level == "error"}:
        raise typer.Exit(os.EX_CONFIG if "config" in failed else 1)
