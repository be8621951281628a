"""Pydantic's findings, as a sentence for whoever sent the data."""

from pydantic import ValidationError


def explain(error: ValidationError) -> str:
    problems = []
    for problem in error.errors()[:5]:
        field = ".".join(str(part) for part in problem["loc"])
        problems.append(f"{field}: {problem['msg']}" if field else problem["msg"])
    return "; ".join(problems) + "."
