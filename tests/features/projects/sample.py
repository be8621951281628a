"""A team's repository, set up for Jarvis, Claude Code and Codex at once."""

FILES = {
    ".git/config": "[core]\n\trepositoryformatversion = 0\n",
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/hooks/pre-commit": "#!/bin/sh\n",
    ".git/objects/.keep": "",
    ".git/refs/.keep": "",
    "package.json": '{"dependencies": {"react": "19"}}',
    "server/build.gradle.kts": 'plugins { kotlin("jvm") }',
    "src/shop/components/Cart.tsx": "export const total = 1\n",
    "src/main/api/Orders.kt": "fun orders() {}\n",
    ".jarvis/project.yaml": """\
knowledge:
  maxSkills: 2                                         # сколько скиллов идёт агенту целиком
  split: { skills: 0.4, standards: 0.35, knowledge: 0.25 }   # доли бюджета контекста
  sources:
    - path: documentation
      skills: ["SKILL_*.md"]                           # эти документы — скиллы
""",
    ".jarvis/skills/react-component-change/skill.yaml": """\
# .jarvis/skills/react-component-change/skill.yaml
id: react-component-change
version: 1
title: Change a React component
appliesTo:
  stacks: [react]
  paths: ["src/**/components/**"]
  kinds: [feature, change]       # пусто — любой тип задачи
  agents: [implementation]       # пусто — implementation
requiredStandards: ["STD-REACT-*"]
""",
    ".jarvis/skills/react-component-change/instructions.md": "Keep props flat.\n",
    ".jarvis/standards/hooks.md": "---\nid: STD-REACT-001\n---\nNo hooks in loops.\n",
    ".jarvis/standards/STD-SQL-001-names.md": "Tables are plural.\n",
    ".claude/skills/orders-endpoint/SKILL.md": """\
---
name: orders-endpoint
description: Как добавить эндпоинт в orders-api
metadata:
  jarvis/agents: implementation
  jarvis/kinds: feature, change
  jarvis/stacks: kotlin
  jarvis/paths: src/**/api/**
  jarvis/version: 2
---
1. Контракт сначала в openapi.yaml
""",
    ".agents/skills/release/SKILL.md": """\
---
name: release
description: Cuts a version and publishes it
triggers: ship it
---
Tag, then publish.
""",
    ".agents/skills/release/references/checklist.md": "Changelog first.\n",
    ".agents/skills/release/references/example.js": "publish()\n",
    ".agents/skills/release/scripts/tag.sh": "echo tagged-by-script; ls\n",
    "documentation/SKILL_migrations.md": "# Migrations\n\nOne migration for each change.\n",
    "documentation/billing.md": "# Refunds\n\nA refund needs a ledger entry.\n\n"
    "# Invoices\n\nNumbered by year.\n",
}


def skill_file(name, body="Do it well.", **scope):
    metadata = "".join(f"  jarvis/{key}: {value}\n" for key, value in scope.items())
    header = f"name: {name}\ndescription: About {name}\n" + (metadata and f"metadata:\n{metadata}")
    return f"---\n{header}---\n{body}\n"


class Repo:
    def __init__(self, site):
        self.site = site
        self.root = site.folder / "orders"
        for path, text in FILES.items():
            self.write(path, text)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def read(self, path):
        return (self.root / path).read_text()

    def add_skill(self, name, body="Do it well.", folder=".aidaemon/skills", **scope):
        return self.write(f"{folder}/{name}/SKILL.md", skill_file(name, body, **scope))

    def configure(self, extra="", **settings):
        """`extra` starts inside the project's section."""
        self.site.configure(f'[projects.orders]\npath = "orders"\n{extra}', **settings)

    async def start(self, extra="", **settings):
        self.configure(extra, **settings)
        await self.site.start()

    async def say(self, text, conversation="main", agent="implementation", **more):
        return await self.site.say(text, conversation, project="orders", agent=agent, **more)

    async def operation(self, name, /, **arguments):
        return await self.site.operation(name, project="orders", **arguments)

    async def skills(self, name):
        return [row for row in await self.operation("skills.list") if row["name"] == name]

    async def use(self, step, **more):
        """What the model is told when it makes this call."""
        self.site.model.will(step)
        turn = await self.say("go", **more)
        return turn if turn["approval"] else self.site.model.requests[-1].last


def section(seen, title):
    return seen.system.partition(f"## {title}\n")[2].partition("\n\n## ")[0]
