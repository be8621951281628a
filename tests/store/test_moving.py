from aidaemon.store import lessons, moving
from aidaemon.store.database import open_database


async def test_what_was_learnt_in_a_group_follows_it_to_its_new_id(tmp_path):
    async with open_database(tmp_path) as db:
        for scope in ("group:telegram:-1", "group:telegram:-7"):
            await db.write(lessons.put, lessons.Lesson("procedure", scope, (1,), ("add up",)))
        await db.write(moving.move, "telegram", "-1", "-100")
        scopes = [lesson.scope for lesson in await db.read(lessons.listed)]
    assert scopes == ["group:telegram:-100", "group:telegram:-7"]
