"""Where skill files are found."""

from dataclasses import dataclass
from pathlib import Path

from aidaemon.config import trust
from aidaemon.config.load import Config, user_config_path
from aidaemon.config.variables import credential_folders, environment_file
from aidaemon.skills.skill import Format, Source

MAX_SKILLS = 100_000
MAX_DEPTH = 8
# The file beside a skill in which Codex is told how the skill may be started.
POLICY = "agents/openai.yaml"

PERSONAL_FOLDERS = ("~/.agents/skills", "~/.claude/skills", "~/.jarvis/skills")
# Tells the shipped skills from a user's own when `dir` is the checkout's skills folder.
SHIPPED = frozenset(
    [
        "code-review.md",
        "data-analysis/SKILL.md",
        "devops.md",
        "email-drafting/SKILL.md",
        "refactor/SKILL.md",
        "sdd-implementation/SKILL.md",
        "skill-writing/SKILL.md",
        "summarize.md",
        "troubleshooting/SKILL.md",
        "unit-testing/SKILL.md",
    ]
)


@dataclass(frozen=True)
class Root:
    source: Source
    # A folder of skills or, for the source `docs`, one document.
    path: Path
    # The project's folder, out of which no link may lead.
    within: Path | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Found:
    file: str
    alias: str
    source: Source
    format: Format
    # Equal signatures mean equal content. Empty when that can't be told.
    signature: str = ""
    error: str = ""
    # Its file for Codex, which the signature covers.
    policy: str = ""
    plugin: str = ""
    identity: tuple[int, int] | None = None
    # Whether all this holds until the watch on its folder tells of a change.
    watched: bool = False


def builtin_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "data" / "skills"
    return in_wheel if in_wheel.is_dir() else package.parent / "skills"


def roots_for(config: Config) -> list[Root]:
    """In order of precedence."""
    settings = config.settings.skills
    if not settings.enabled:
        return []
    personal = PERSONAL_FOLDERS if settings.personal else ()
    return [
        Root("library", config.library_dir),
        Root("builtin", builtin_folder()),
        *(Root("personal", Path(folder).expanduser()) for folder in personal),
    ]


def private_paths(config: Config) -> list[Path]:
    """What no script or command may see or change."""
    skills = [root.path for root in roots_for(config) if root.source != "builtin"]
    credentials = [*credential_folders(), environment_file()]
    obeyed = [
        *filter(None, [config.path]),
        config.persona_file,
        user_config_path(),
        trust.records(),
    ]
    return [*obeyed, config.state_dir, config.cache_dir, *skills, *credentials]


def unreadable(error: Exception) -> str:
    cause = getattr(error, "strerror", None) or error
    return f"It can't be read: {cause}. Check its permissions and, for a link, its target."
