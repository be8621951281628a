"""What the prompt says of the project and its documents."""

from aidaemon.projects.project import Project
from aidaemon.projects.reading import Packed

_MOST_NAMED = 30


def about(project: Project) -> str:
    stacks = f" ({', '.join(project.stacks)})" if project.stacks else ""
    sources = ", ".join(source.path for source in project.settings.sources)
    return (
        f"The workspace is the repository of the project {project.name}{stacks}. Its .git folder, "
        "skills and settings are read-only, so leave changes uncommitted unless asked; a commit "
        "needs the terminal's host access. Attached files are in $FILES_DIR, outside it."
        + (sources and f" The team's documents are in {sources}.")
    )


def sections(documents: Packed) -> list[tuple[str, str]]:
    left_out = list(dict.fromkeys(f"- {passage.title}" for passage in documents.left_out))
    hint = ["These apply too. Read them with read_file."] if left_out else []
    return [
        *((f"Project Instructions: {part.title}", part.text) for part in documents.guidance),
        *((f"Standard: {passage.title}", passage.text) for passage in documents.standards),
        *((f"Team Knowledge: {passage.title}", passage.text) for passage in documents.knowledge),
        ("Left Out for Room", "\n".join([*hint, *left_out[:_MOST_NAMED]])),
    ]
