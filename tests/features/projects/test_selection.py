import pytest

from aidaemon.skills.kinds import kind_of
from tests.fakes.model import call
from tests.features.projects.sample import FILES, section
from tests.harness import eventually

CART, ORDERS = "src/shop/components/Cart.tsx", "src/main/api/Orders.kt"


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("fix", ["A bug in the cart", "It doesn’t work", "Баг в корзине", "Оплата НЕ РАБОТАЕТ"]),
        ("fix", ["Le panier ne marche plus", "Corrige le total", "Fix it and add tests"]),
        ("refactor", ["Refactor the cart", "Рефакторинг корзины", "Refactorise le panier"]),
        ("test", ["Add tests for the bug fix", "Добавь тесты", "Ajoute des tests unitaires"]),
        ("docs", ["Update the README", "Обнови документацию", "Mets à jour la documentation"]),
        ("feature", ["New feature: coupons", "Новая фича", "Une fonctionnalité de coupons"]),
        ("change", ["Add a prefix to the fixture", "Покажи багаж", "Rename `fix` in src/bug/a.ts"]),
    ],
)
def test_the_words_give_the_kind(kind, texts):
    assert [kind_of(text).name for text in texts] == [kind] * len(texts)


async def test_the_trace_says_which_kind_and_why(team, site):
    cases = [("корзина не работает", None), ("a bug", "docs"), ("make the cart blue", None)]
    works = [(await site.turn(await team.say(t, kind=k)))["trace"]["work"] for t, k in cases]
    assert [(work["kind"], work["kind_reason"]) for work in works] == [
        ("fix", 'the task says "не работает"'),
        ("docs", "you chose it"),
        ("change", "nothing points to another"),
    ]
    assert {"react", "kotlin"} <= set(works[0]["stacks"])
    assert "Kind: change, because nothing" in await site.reply("/why")


async def test_each_of_the_four_signals_decides(team, model):
    async def picked(**signals):
        await team.say("go", **{"paths": [CART]} | signals)
        return "react-component-change" in model.requests[-1].active

    assert await picked()
    assert not await picked(agent="test")
    assert not await picked(kind="fix")
    assert not await picked(paths=[ORDERS])
    team.write("package.json", "{}")
    assert not await picked()
    assert model.fast_requests == []


@pytest.mark.parametrize("name", [CART, f"`./{CART}:12`", "Cart.tsx.", "components\\Cart.tsx"])
async def test_a_file_counts_however_it_is_mentioned(team, model, name):
    await team.say(f"make it blue in {name}")
    assert model.requests[0].active[0] == "react-component-change"


@pytest.mark.parametrize(
    "step", [call("read_file", path=ORDERS), call("terminal", command=f"cat {ORDERS}")]
)
async def test_a_file_that_was_touched_counts_from_then_on(team, model, step):
    assert "fun orders" in await team.use(step)
    assert "- orders-endpoint: " in section(model.requests[0], "Also Relevant")
    await team.say("now add paging")
    assert model.requests[-1].active[0] == "orders-endpoint"


async def test_scope_is_judged_again_before_each_call(team, site, model):
    model.will(*(call("read_file", path=p) for p in ("package.json", CART, ORDERS)), "Done.")
    turn = await team.say("go, with $release")
    assert [seen.active[1:] for seen in model.requests] == [
        ["sdd-implementation", "unit-testing"],
        ["sdd-implementation", "unit-testing"],
        ["react-component-change", "sdd-implementation"],
        ["react-component-change", "orders-endpoint"],
    ]
    last = model.requests[-1]
    assert last.active[0] == "release"
    assert "No hooks in loops." in last.system
    assert "- unit-testing: " in section(last, "Also Relevant")
    assert len(turn["skills"]) == 5
    assert "unit-testing left the prompt" in await site.reply("/why")


async def test_a_step_that_names_skills_gets_no_others_from_its_files(team, model):
    step = "- {agent: implementation, prompt: Go., skills: [release]}"
    team.write(".jarvis/workflows/one.yaml", step)
    model.will(call("read_file", path=CART), "Done.")
    await team.operation("tasks.start", text="go", workflow="one")

    async def done():
        return (await team.operation("tasks.show", task_id=1))["status"] == "done"

    await eventually(done)
    assert [seen.active for seen in model.requests] == [["release"]] * 2


async def test_a_follow_up_keeps_the_kind(team, model):
    for text in ("refactor the cart", "yes, go on"):
        await team.say(text)
    assert [seen.active for seen in model.requests] == [["refactor", "unit-testing"]] * 2


async def test_the_closest_go_in_whole_the_others_are_offered_and_all_are_listed(team, model):
    team.add_skill("any-kotlin", stacks="kotlin")
    team.add_skill("reviewing", "Be kind.", agents="review")
    result = await team.use(call("activate_skill", skill_id="reviewing"), paths=[ORDERS])
    seen = model.requests[0]
    assert seen.active == ["orders-endpoint", "any-kotlin"]
    offered = [line.partition(":")[0] for line in section(seen, "Also Relevant").splitlines()]
    assert offered == ["- sdd-implementation", "- unit-testing"]
    assert "- reviewing: About reviewing" in section(seen, "Available Skills")
    assert "Be kind." in result
    team.write(".jarvis/project.yaml", "knowledge: {maxSkills: 1}")
    await team.say("go", "other", paths=[ORDERS])
    assert model.requests[-1].active == ["orders-endpoint"]


async def test_empty_kinds_mean_any_and_empty_agents_mean_implementation(team, model):
    team.write(".jarvis/skills/a/skill.yaml", "id: a\nappliesTo:\n  kinds: []\n  agents: []\n")
    team.write(".jarvis/skills/a/instructions.md", "Always.")
    for agent in ("implementation", "test", "review", "assistant"):
        await team.say("go", agent=agent, kind="docs")
    assert [seen.active for seen in model.requests] == [
        ["a", "unit-testing"],
        ["unit-testing"],
        [],
        [],
    ]


async def test_a_skill_with_no_scope_comes_only_by_trigger_or_search(team, model):
    for number, text in enumerate(["go", "ship it", "cut a version and publish it"]):
        await team.say(text, str(number), agent="review")
    assert [seen.active for seen in model.requests] == [[], ["release"], ["release"]]


async def test_search_does_not_bring_in_a_skill_against_its_scope(team, model):
    await team.say("change a React component", agent="review")
    assert "react-component-change" not in model.requests[0].active


async def test_required_standards_and_relevant_knowledge_go_in(team, model):
    await team.say("show the refund ledger", paths=[CART])
    system = model.requests[0].system
    assert "## Standard: STD-REACT-001 (.jarvis/standards/hooks.md)\nNo hooks in loops." in system
    assert "documentation/billing.md: Refunds\nA refund needs a ledger entry." in system
    assert not any(text in system for text in ("Tables are plural", "Numbered by year"))
    loaded = await team.use(call("activate_skill", skill_id="react-component-change"), kind="fix")
    assert ".jarvis/standards/hooks.md" in loaded


async def test_an_unused_share_is_passed_on_and_what_did_not_fit_is_named(team, site, model):
    team.write(".jarvis/skills/react-component-change/instructions.md", "flat " * 10_000)
    await team.say("go", "roomy", paths=[CART])
    assert model.requests[-1].active[0] == "react-component-change"

    for number in (2, 3, 4):
        team.write(f"standards/STD-REACT-{number}.md", f"rule-{number} " * 3000)
    await team.say("go", "shared", paths=[CART])
    assert "- react-component-change: " in section(model.requests[-1], "Also Relevant")

    team.write(".jarvis/skills/react-component-change/instructions.md", "flat " * 3000)
    model.will(call("read_file", path="standards/STD-REACT-4.md"))
    work = (await site.turn(await team.say("go", "tight", paths=[CART])))["trace"]["work"]
    assert len(work["standards"]) == 3
    assert work["left_out"] == ["STD-REACT-4 (standards/STD-REACT-4.md)"]
    assert work["left_out"][0] in section(model.requests[-1], "Left Out for Room")
    assert "rule-4" not in model.requests[-1].system
    assert "rule-4" in model.requests[-1].last


async def test_the_split_decides_between_standards_and_knowledge(team, site):
    team.write("standards/STD-REACT-2.md", "x" * 58_000)
    team.write("documentation/billing.md", "# Refunds\n" + "ledger " * 1400)
    left_out = []
    for split in ("0.4, standards: 0.35, knowledge: 0.25", "10%, standards: 90%, knowledge: 0"):
        settings = FILES[".jarvis/project.yaml"]
        team.write(
            ".jarvis/project.yaml", settings.replace("0.4, standards: 0.35, knowledge: 0.25", split)
        )
        turn = await site.turn(await team.say("refunds", split, paths=[CART]))
        left_out += turn["trace"]["work"]["left_out"]
    assert left_out == [
        "STD-REACT-2 (standards/STD-REACT-2.md)",
        "documentation/billing.md: Refunds",
    ]


async def test_an_agent_has_its_own_prompt_model_tools_and_skills(site, model):
    await site.start(
        '[agents.analyst]\nprompt = "You analyse data."\nmodel = "other"\n'
        'tools = ["*_skill", "manage_skills"]\nskills = ["data-analysis"]'
    )
    assert "is analyst" in await site.reply("/agent Analyst")
    model.will(call("manage_skills", action="list"), call("activate_skill", skill_id="devops"))
    model.will(call("terminal", command="true"))
    await site.say("please review this PR")
    seen = model.requests[-1]
    assert (seen.body["model"], seen.tools) == ("other", ["activate_skill", "manage_skills"])
    assert "You analyse data." in seen.system
    assert section(seen, "Available Skills").startswith("- data-analysis: ")
    assert "Code Review" not in seen.text
    assert 'no skill called \\"devops' in seen.text
    assert "no tool" in seen.last
    await site.say("$devops")
    assert model.requests[-1].active == ["DevOps"]
    await site.say("/agent default")
    await site.say("hello")
    assert "propose_improvement" not in model.requests[-1].tools
    assert model.requests[-1].body["model"] == "big"


@pytest.mark.parametrize(("field", "status"), [("project", 404), ("agent", 404), ("kind", 400)])
async def test_an_unknown_name_is_refused_with_the_known_ones(team, site, field, status):
    body = {"conversation": "c", "text": "hi", field: "nope"}
    response = await site.request("POST", "/api/messages", json=body)
    assert response.status == status
    assert " one of " in (await response.json())["error"]["message"]
