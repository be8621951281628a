"""Every key of config.toml, with its type and default."""

import os
import re
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Literal, Self

import platformdirs
from pydantic import (
    ConfigDict,
    Field,
    JsonValue,
    SecretStr,
    field_validator,
    model_validator,
)

from aidaemon.config.values import (
    NO_SECRET,
    OPTIONAL,
    ConfigPath,
    HeaderName,
    Lowered,
    OnChannel,
    PresetName,
    Registry,
    Secret,
    Section,
    Url,
    Zone,
)
from aidaemon.core.channels import Platform
from aidaemon.core.clock import Clock
from aidaemon.core.people import Role


def _default_state_dir() -> Path:
    from_systemd = os.environ.get("STATE_DIRECTORY", "").split(":")[0]
    return Path(from_systemd) if from_systemd else platformdirs.user_state_path("aidaemon")


class DaemonSettings(Section):
    state_dir: ConfigPath = Field(default_factory=_default_state_dir)
    timezone: Zone | None = None
    persona: ConfigPath | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"


class ModelNames(Section):
    primary: str = ""
    fast: str = ""
    embedding: str = ""
    transcription: str = ""


class ServerSettings(Section):
    preset: PresetName | None = None
    base_url: Url | None = None
    api_key: Secret = NO_SECRET
    api: Literal["chat", "responses", "anthropic", "ollama"] | None = None
    # Not checked, since each server has its own levels.
    reasoning_effort: Lowered = ""
    headers: dict[HeaderName, Secret] = Field(default_factory=dict)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    models: ModelNames = OPTIONAL
    daily_token_limit: int = Field(0, ge=0)
    context_tokens: int | None = Field(None, ge=2048)
    max_output_tokens: int = Field(8192, ge=16)
    timeout_secs: float = Field(120, gt=0)
    retries: int = Field(2, ge=0, le=10)


class ProviderSettings(ServerSettings):
    fallbacks: tuple[ServerSettings, ...] = ()


class EmbeddedSettings(Section):
    model_path: ConfigPath | None = None
    threads: int | None = Field(None, ge=1)
    context_tokens: int = Field(16_384, ge=2048)
    speech_model: Literal["tiny", "base", "small", "off"] = "base"
    speech_model_path: ConfigPath | None = None
    speech_language: Lowered = Field("auto", pattern=r"^(auto|[a-z]{2,3})$")


class PromotionSettings(Section):
    mode: Literal["auto", "review", "off"] = "auto"
    interval_hours: float = Field(12, gt=0)
    min_successes: int = Field(5, ge=1)
    min_success_rate: float = Field(0.8, ge=0, le=1)


class SkillSettings(Section):
    enabled: bool = True
    dir: ConfigPath | None = None
    personal: bool = True
    max_active: int = Field(2, ge=0)
    embeddings: Literal["auto", "local", "provider", "off"] = "auto"
    samples_a_day: int = Field(0, ge=0)
    confirm: bool = True
    confirm_timeout_secs: float = Field(5, gt=0)
    scripts: Literal["ask", "allow", "off"] = "ask"
    registries: tuple[Registry, ...] = ()
    # By host.
    registry_tokens: dict[str, Secret] = Field(default_factory=dict)
    clawhub_url: Url = "https://clawhub.ai"
    download_timeout_secs: float = Field(120, gt=0)
    # By skill, then by variable.
    env: dict[str, dict[str, SecretStr]] = Field(default_factory=dict)
    promotion: PromotionSettings = OPTIONAL


class SandboxSettings(Section):
    backend: Literal["auto", "bubblewrap", "landlock", "none"] = "auto"
    timeout_secs: float = Field(60, gt=0)
    max_timeout_secs: float = Field(1800, gt=0)
    max_background: int = Field(4, ge=0)
    background_hours: float = Field(24, gt=0)
    memory_mb: int = Field(2048, ge=64)
    max_processes: int = Field(128, ge=4)
    max_file_mb: int = Field(1024, ge=1)
    max_folder_mb: int = Field(2048, ge=1)
    max_member_mb: int = Field(4096, ge=1)

    @property
    def confines(self) -> bool:
        """With the sandbox off, nothing could hold a job to a proxy, or keep a secret from it."""
        return self.backend != "none"


class ArtifactSettings(Section):
    keep_days: float = Field(7, gt=0)
    max_total_mb: float = Field(2000, gt=0)
    link_hours: float = Field(24, gt=0)


class RetentionSettings(Section):
    # 0 keeps them for good.
    trace_days: int = Field(90, ge=0)
    usage_days: int = Field(365, ge=0)


class MemorySettings(Section):
    recall: bool = True
    # Whether history may be sent to a provider's embedding model.
    provider_embeddings: bool = False
    # Left out, it is on with any model but the embedded one.
    notice: bool | None = None
    quiet_minutes: float = Field(5, gt=0, le=1440)


class NetworkSettings(Section):
    allow_hosts: tuple[str, ...] = ()


class SearchSettings(Section):
    backend: Literal["searxng", "brave"] | None = None
    url: Url | None = None
    api_key: Secret = NO_SECRET

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.backend == "searxng" and not self.url:
            raise ValueError("searxng needs search.url")
        if self.backend == "brave" and not self.api_key.get_secret_value():
            raise ValueError("brave needs search.api_key")
        return self


class McpSettings(Section):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, SecretStr] = Field(default_factory=dict)
    url: Url | None = None
    headers: dict[str, Secret] = Field(default_factory=dict)
    approval: Literal["ask", "writes", "allow"] = "ask"
    timeout_secs: float = Field(120, gt=0)

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self


class AgentSettings(Section):
    prompt: str = ""
    model: str | None = None
    tools: tuple[str, ...] | None = None
    skills: tuple[str, ...] | None = None


class HookSettings(Section):
    secret: Secret = NO_SECRET
    prompt: str = Field("Say briefly what happened, and whether it needs me.", min_length=1)
    agent: str = ""
    max_per_hour: int = Field(120, ge=1)

    @model_validator(mode="after")
    def _has_secret(self) -> Self:
        if not self.secret.get_secret_value():
            raise ValueError("give it a secret, or anyone could start it")
        return self


class ProjectSettings(Section):
    path: ConfigPath
    members: tuple[OnChannel, ...] = ()
    chats: tuple[OnChannel, ...] = ()
    scripts: Literal["ask", "allow", "off"] = "off"


class AccessSettings(Section):
    member_tools: tuple[str, ...] = ()


class TurnSettings(Section):
    max_steps: int = Field(25, ge=1)
    timeout_secs: float = Field(600, gt=0)
    approval_expiry_secs: float = Field(3600, gt=0)
    max_queued: int = Field(5000, ge=1)
    max_running: int = Field(32, ge=1)


class DelegateSettings(Section):
    max_depth: int = Field(2, ge=0, le=10)
    max_per_message: int = Field(20, ge=1)
    max_running: int = Field(8, ge=1)
    max_tokens: int = Field(1_000_000, ge=1)


class HttpSettings(Section):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8080, ge=0, le=65535)
    token: Secret = NO_SECRET
    chat_token: Secret = NO_SECRET
    public_url: Url | None = None

    @model_validator(mode="after")
    def _two_tokens(self) -> Self:
        if self.token == self.chat_token != NO_SECRET:
            raise ValueError("chat_token must differ from token, or a front end acts as the owner")
        return self


class PlatformSettings(Section):
    """What every chat platform's section has. Each adds its secrets, and an `api_url`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    user_id_pattern: ClassVar[str]
    # For `init`: what it calls the ids, and each other key that it asks for, with its question.
    user_ids_hint: ClassVar[str]
    questions: ClassVar[tuple[tuple[str, str], ...]]

    allowed_user_ids: tuple[str, ...] = ()
    owner_ids: tuple[str, ...] = ()

    @abstractmethod
    def platform(self, clock: Clock) -> Platform:
        """The clock is steady, for timing pauses."""

    @property
    def is_on(self) -> bool:
        return any(isinstance(value, SecretStr) and value != NO_SECRET for _, value in self)

    @property
    def roles(self) -> dict[str, Role]:
        alone = len(set(self.allowed_user_ids)) == 1
        owners = self.owner_ids or (self.allowed_user_ids if alone else ())
        everyone = (*owners, *self.allowed_user_ids)
        return {user: "owner" if user in owners else "member" for user in everyone}

    @model_validator(mode="after")
    def _people(self) -> Self:
        if not all(re.fullmatch(self.user_id_pattern, user) for user in self.roles):
            raise ValueError("list users by id, not by name; `aidaemon pair` shows who wrote")
        if len(self.roles) > 1 and "owner_ids" not in self.model_fields_set:
            raise ValueError("several users are allowed, so say in owner_ids which are owners")
        return self


class PriceSettings(Section):
    """For a million tokens, in any one currency."""

    input: float = Field(0, ge=0)
    cached_input: float | None = Field(None, ge=0)
    output: float = Field(0, ge=0)

    def cost(self, sent: int, cached: int, got: int) -> float:
        """`cached` are among those that were `sent`."""
        reduced = self.input if self.cached_input is None else self.cached_input
        return ((sent - cached) * self.input + cached * reduced + got * self.output) / 1e6


class Settings(Section):
    """The chat platforms' sections are added by a subclass."""

    daemon: DaemonSettings = OPTIONAL
    provider: ProviderSettings = OPTIONAL
    embedded: EmbeddedSettings = OPTIONAL
    skills: SkillSettings = OPTIONAL
    memory: MemorySettings = OPTIONAL
    turns: TurnSettings = OPTIONAL
    delegates: DelegateSettings = OPTIONAL
    http: HttpSettings = OPTIONAL
    access: AccessSettings = OPTIONAL
    sandbox: SandboxSettings = OPTIONAL
    artifacts: ArtifactSettings = OPTIONAL
    retention: RetentionSettings = OPTIONAL
    network: NetworkSettings = OPTIONAL
    search: SearchSettings = OPTIONAL
    mcp: dict[str, McpSettings] = Field(default_factory=dict)
    agents: dict[str, AgentSettings] = Field(default_factory=dict)
    projects: dict[str, ProjectSettings] = Field(default_factory=dict)
    hooks: dict[str, HookSettings] = Field(default_factory=dict)
    prices: dict[str, PriceSettings] = Field(default_factory=dict)

    @field_validator("projects")
    @classmethod
    def _one_a_chat(cls, projects: dict[str, ProjectSettings]) -> dict[str, ProjectSettings]:
        chats = [chat for project in projects.values() for chat in set(project.chats)]
        if twice := next((chat for chat in chats if chats.count(chat) > 1), None):
            raise ValueError(f"{twice} is in the chats of two projects; keep it in one")
        return projects

    def scripts_in(self, project: str) -> str:
        """The setting for a project's own skills or, with no project, for all the others."""
        if project and self.skills.scripts != "off":
            return self.projects[project].scripts
        return self.skills.scripts

    @property
    def platforms(self) -> dict[str, PlatformSettings]:
        """Those that are turned on."""
        return {name: one for name, one in self if isinstance(one, PlatformSettings) and one.is_on}
