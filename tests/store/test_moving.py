from aidaemon.core.turns import Address
from aidaemon.features.learning.store import lessons
from aidaemon.store import conversations, moving, private_chats
from aidaemon.store.database import open_database
from aidaemon.store.homes import home_of


async def test_what_was_learnt_in_a_group_follows_it_to_its_new_id(tmp_path):
    async with open_database(tmp_path) as db:
        for scope in ("group:telegram:-1", "group:telegram:-7"):
            await db.write(lessons.put, lessons.Lesson("procedure", scope, (1,), ("add up",)))
        await db.write(moving.move, "telegram", "-1", "-100")
        scopes = [lesson.scope for lesson in await db.read(lessons.listed)]
    assert scopes == ["group:telegram:-100", "group:telegram:-7"]


async def test_any_table_follows_a_stand_in_to_the_private_chat(tmp_path):
    def follow(db):
        db.execute("CREATE TABLE bookmarks (conversation_id INTEGER)")
        stand_in = conversations.ensure(db, private_chats.address_of(db, "slack:U1"), 0)
        db.execute("INSERT INTO bookmarks VALUES (?)", (stand_in,))
        private_chats.put(db, "U1", Address("slack", "D1"), 0)
        return conversations.get(db, db.execute("SELECT * FROM bookmarks").fetchone()[0]).address

    async with open_database(tmp_path) as db:
        assert await db.write(follow) == Address("slack", "D1")


def test_a_groups_homes_follow_it_and_overwrite_nothing(tmp_path):
    old, new = (home_of(tmp_path, "tea", f"group:telegram:{chat}") for chat in ("-1", "-100"))
    for folder, names in ((old, (".state", "both")), (new, ("both",))):
        folder.mkdir(parents=True)
        for name in names:
            (folder / name).write_text("old" if folder is old else "new")
    (old / "dangling").symlink_to("nowhere")
    moving.move_homes(tmp_path, "telegram", "-1", "-100")
    moving.move_homes(tmp_path, "telegram", "-7", "-700")
    assert [(new / name).read_text() for name in (".state", "both")] == ["old", "new"]
    assert (old / "both").read_text() == "old" and (new / "dangling").is_symlink()
