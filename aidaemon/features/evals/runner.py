"""Runs a skill's tests: is it picked when it should be, and are the answers good with it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path

from aidaemon.core import trees
from aidaemon.core.errors import AidaemonError, Forbidden
from aidaemon.core.events import ApprovalNeeded, Finished, ModelReplied, ToolFinished
from aidaemon.core.folder import Folder
from aidaemon.core.messages import Message
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.text import clip, one_line
from aidaemon.core.tools import ToolContext
from aidaemon.core.trace import stored_key
from aidaemon.core.turns import MAX_UPLOAD_BYTES, Upload
from aidaemon.engine.agent.loop import Agent, Brief
from aidaemon.engine.agent.prompt import Prompt
from aidaemon.engine.agent.toolbox import Toolbox
from aidaemon.engine.app import App
from aidaemon.features.evals import grading
from aidaemon.features.evals import store as evals
from aidaemon.features.evals.cases import AnswerCase, TriggerCase, answer_cases, trigger_cases
from aidaemon.features.learning.operations import Learning
from aidaemon.routing.candidates import Query
from aidaemon.skills.bundle import folder_of
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.skill import Skill
from aidaemon.store import grants, workspaces

# A test may work in its scratch folder and read the web, and must leave nothing behind.
TOOLS = (
    *("read_execute_skill_file", "terminal", "read_file", "write_file", "edit_file"),
    *("web_fetch", "web_search"),
)


@dataclass(frozen=True)
class Result:
    skill: str
    kind: str
    case: str
    passed: bool
    detail: str = ""
    # For an answer: whether it passes without the skill too.
    passed_without: bool | None = None


@dataclass(frozen=True)
class EvalRunner:
    operations: App
    learning: Learning

    @property
    def agent(self) -> Agent:
        app = self.operations
        tools = [tool for name, tool in app.tools.by_name.items() if name in TOOLS]
        toolbox = Toolbox(tools, [], app.redactor, lambda actor: {})
        return Agent(app.models, toolbox, app.redactor, app.config.settings.turns.max_steps)

    async def run(self, actor: Actor, names: Sequence[str], yes: bool) -> AsyncIterator[Result]:
        """With no names, every skill that has tests. `yes` lets their scripts run this once."""
        actor.require_owner("test skills")
        operations = self.operations
        catalog = await operations.library.catalog(actor.project)
        skills = [catalog.get(name) for name in names] or catalog.enabled
        saved = await operations.db.read(evals.by_skill, actor)
        await operations.search.complete()
        for skill in skills:
            try:
                own = saved.get(stored_key(skill.id, actor.project), [])
                triggers, answers = await self._cases(actor, skill, own)
            except AidaemonError as error:
                yield Result(skill.name, "files", "evals", False, str(error))
                continue
            seen = (
                Catalog(s for s in catalog.skills if s.scope in (None, skill.scope))
                if triggers
                else catalog
            )
            for case in triggers:
                yield await self._trigger(skill, case, seen)
            for answer in answers:
                yield await self._answer(skill, answer, yes)
        for prompt, _ in () if names else saved.get(stored_key("", actor.project), ()):
            selection = await operations.router.select(Query(prompt), catalog.seen_by(actor))
            picked = [
                c.name for c in selection.choices if c.outcome == "active" and c.cause != "always"
            ]
            yield Result("(none)", "routing", one_line(prompt, 80), not picked, ", ".join(picked))

    async def _cases(
        self, actor: Actor, skill: Skill, saved: list[tuple[str, str]]
    ) -> tuple[list[TriggerCase], list[AnswerCase]]:
        triggers = await asyncio.to_thread(trigger_cases, skill)
        answers = await asyncio.to_thread(answer_cases, skill)
        evidence = await self.learning.evidence_for(actor, skill.key)
        # Words alone don't pick a skill that has a scope.
        prompts = [] if skill.header.applies_to else [prompt for prompt, _ in saved]
        requests = [text for text in (*evidence, *prompts) if text]
        triggers += [TriggerCase(query=text, should_trigger=True) for text in requests]
        answers += [AnswerCase(prompt=text, expected_output=out) for text, out in saved if text]
        return triggers, answers

    async def _trigger(self, skill: Skill, case: TriggerCase, catalog: Catalog) -> Result:
        selection = await self.operations.router.select(Query(case.query), catalog)
        choice = next((choice for choice in selection.choices if choice.id == skill.id), None)
        picked = choice is not None and choice.outcome == "active"
        detail = f"{choice.outcome}: {choice.reason}" if choice else "it was no candidate"
        kind = "should trigger" if case.should_trigger else "should not trigger"
        return Result(
            skill.name, kind, one_line(case.query, 80), picked == case.should_trigger, detail
        )

    async def _answer(self, skill: Skill, case: AnswerCase, yes: bool) -> Result:
        title, models = one_line(case.prompt, 80), self.operations.models
        try:
            unmet = await grading.unmet(models, case, await self._attempt(skill, case, True, yes))
            without = await grading.unmet(
                models, case, await self._attempt(skill, case, False, yes)
            )
        except AidaemonError as error:
            return Result(skill.name, "answer", title, False, str(error))
        return Result(skill.name, "answer", title, not unmet, " ".join(unmet), not without)

    async def _attempt(self, skill: Skill, case: AnswerCase, with_skill: bool, yes: bool) -> str:
        """What was done, for the grader to read."""
        library, config = self.operations.library, self.operations.config
        with trees.Temporary(config.state_dir, "test-") as scratch:
            workspace = Folder(Path(scratch), "the workspace")
            given = await asyncio.to_thread(_copy_in, skill, case.files, workspace)
            before = await asyncio.to_thread(workspaces.snapshot, workspace)
            files = [path for path in await library.files(skill) if not path.startswith("evals/")]
            text = f"{await library.expanded(skill)}\n\nIts files: {', '.join(files) or 'none'}"
            attached = f"\n\n[Attached, now in the workspace: {', '.join(given)}]" if given else ""
            # Standing grants for the terminal's network and host access don't carry over.
            granted = {
                k for k in await self.operations.db.read(grants.keys) if k.startswith("script:")
            }
            context = ToolContext(
                replace(OWNER, project=skill.project),
                0,
                workspace,
                active_skills=frozenset([skill.id] if with_skill else []),
                in_use=lambda: [skill.id] if with_skill else [],
                home=workspace.root / ".home",
                granted=frozenset(granted),
                blocked_skills=[skill.id],
            )
            prompt = Prompt(active=[(skill.name, text)] if with_skill else [])
            brief = Brief(prompt, Message("user", case.prompt + attached), context)
            try:
                async with asyncio.timeout(config.settings.turns.timeout_secs):
                    work = await self._work(brief, yes)
            except TimeoutError:
                work = "It ran out of time."
            made = await asyncio.to_thread(workspaces.changed_since, before, workspace)
        return f"{work}\n\nFiles made: {list(made)[:50]!a}"

    async def _work(self, brief: Brief, yes: bool) -> str:
        steps = list(brief.steps)
        async with aclosing(self.agent.run(brief)) as events:
            async for event in events:
                if isinstance(event, ToolFinished) or (
                    isinstance(event, ModelReplied) and event.message.tool_calls
                ):
                    steps.append(event.message)
                last = event
        if isinstance(last, Finished):
            return "\n".join([*map(_step, steps), f"Answer: {last.text}"])
        assert isinstance(last, ApprovalNeeded)
        context = brief.context
        if grant := next((grant for grant in last.question.grants if grant.implied), None):
            if not yes:
                raise Forbidden(f"It needs {grant.label}. Add --yes to allow them for this test.")
            context = replace(context, granted=context.granted | {grant.key})
        else:
            steps.append(Message("tool", "Not allowed in a test.", tool_call_id=last.call.id))
        return await self._work(replace(brief, steps=steps, context=context), yes)


def _copy_in(skill: Skill, paths: Sequence[str], workspace: Folder) -> list[str]:
    uploads = (Upload(path, folder_of(skill).read(path, MAX_UPLOAD_BYTES)) for path in paths)
    return [workspaces.save(workspace, upload).name for upload in uploads]


def _step(message: Message) -> str:
    if message.role == "tool":
        return f"Result: {clip(message.content, 2000)}"
    return "\n".join(
        f"Called {call.name} {clip(call.arguments, 2000)}" for call in message.tool_calls
    )
