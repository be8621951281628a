"""Encryption, against a real Synapse and another implementation of the client."""

import io
import json
import logging
import re
import shutil
import time

import pytest
from nio import ToDeviceMessage
from PIL import Image

from aidaemon import load_config
from aidaemon.channels.matrix import syncing, unread
from aidaemon.channels.matrix.identity import LOST_KEYS, is_signed
from aidaemon.core.backoff import Backoff
from aidaemon.core.channels import ChannelRefused
from aidaemon.core.errors import StorageError
from aidaemon.engine.gateway import Gateway
from tests.fakes.model import Gate
from tests.harness import eventually
from tests.synapse.talking import ask

pytestmark = pytest.mark.slow


def check(site):
    return load_config(site.config_file).settings.matrix.platform(time.monotonic).check()


def new_key(person, room):
    person.client.invalidate_outbound_session(room)


async def test_a_late_key_is_waited_for_and_its_sender_told(site, model, ann, monkeypatch):
    monkeypatch.setattr(unread, "PATIENCE_SECS", 0)
    room = await ann.private_room()
    olm = ann.client.olm
    olm.create_outbound_group_session(room)
    session = olm.outbound_group_sessions[room]
    key = {"algorithm": "m.megolm.v1.aes-sha2", "room_id": room, "session_id": session.id}
    key["session_key"] = session.session_key
    session.shared = True
    await ann.say(room, "Sealed words.")
    await ann.hears(room, "I can't decrypt a message from Ann")
    await site.restart()
    assert model.requests == []
    (device,) = olm.device_store.active_user_devices(ann.bot)
    message = olm._olm_encrypt(olm.session_store.get(device.curve25519), device, "m.room_key", key)
    await ann.client.to_device(ToDeviceMessage("m.room.encrypted", ann.bot, device.id, message))
    await ann.hears(room, "ok")
    assert "Sealed words." in model.requests[0].last
    assert len(ann.shown(room)) == 2


async def test_keys_come_back_with_a_restore_and_newer_ones_are_mended(site, model, ann, tmp_path):
    room = await ann.private_room()
    await ask(ann, room, model, "one")
    backup = tmp_path / "backup.tar.gz"
    assert (await site.cli("backup", backup)).code == 0
    await site.restart()
    other = await ann.private_room()
    await ask(ann, other, model, "two")
    await site.stop()
    shutil.rmtree(site.state)
    result = await site.cli("restore", "--yes", backup)
    assert result.code == 0, result.err
    # Her app sends this key over a session that began after the backup.
    new_key(ann, other)
    sessions = len(list(ann.client.olm.session_store))
    await ann.say(other, "unreadable at first")
    await site.start()
    await ann.until(lambda: len(list(ann.client.olm.session_store)) > sessions)
    assert (await ask(ann, room, model, "three")).encrypted
    new_key(ann, other)
    await ask(ann, other, model, "four")
    assert not any("two" in request.last for request in model.requests[2:])


async def test_a_new_device_can_read_and_a_leaver_cannot(site, model, homeserver, ann):
    bob = await homeserver.person("bob")
    room = await ann.group_room(bob, await homeserver.person("cem"))
    await ask(ann, room, model, "one", mention=True)
    phone = await homeserver.person(account=await homeserver.log_in(ann.user_id))
    before = await ask(phone, room, model, "two", mention=True)
    await bob.leave(room)
    after = await ask(ann, room, model, "three", mention=True)

    async def session_of(event):
        raw = await homeserver.call(ann.account, "GET", f"/rooms/{room}/event/{event.id}")
        return raw["content"]["session_id"]

    assert await session_of(before) != await session_of(after)


async def test_the_device_is_cross_signed(homeserver, ann, site):
    await ann.private_room()
    bot = homeserver.bot
    keys = await homeserver.call(ann.account, "POST", "/keys/query", {"device_keys": {ann.bot: []}})
    (signer,) = keys["self_signing_keys"][ann.bot]["keys"].values()
    assert is_signed(keys["device_keys"][ann.bot][bot.device_id], ann.bot, signer, signer)
    assert await check(site) == bot.user_id


async def test_a_token_from_another_client_is_refused_and_its_keys_left(site, homeserver):
    element = await homeserver.person(account=homeserver.bot)
    await site.start(homeserver.toml())
    with pytest.raises(ChannelRefused, match="copied from Element"):
        await check(site)
    await eventually(lambda: "matrix" in site.app.vitals and site.app.vitals["matrix"].refused)
    assert "/login" in site.app.vitals["matrix"].problem
    query = {"device_keys": {element.user_id: []}}
    keys = await homeserver.call(homeserver.bot, "POST", "/keys/query", query)
    (device,) = keys["device_keys"][element.user_id].values()
    assert set(device["keys"].values()) == set(element.client.olm.account.identity_keys.values())


async def test_a_new_login_carries_on_where_the_old_one_stopped(site, model, homeserver, ann):
    room = await ann.private_room()
    await ask(ann, room, model, "one")
    await homeserver.call(homeserver.bot, "POST", "/logout", {})
    with pytest.raises(ChannelRefused, match="rejects the bot's token"):
        await check(site)
    await site.stop()
    homeserver.bot = await homeserver.log_in(ann.bot)
    await site.start(homeserver.toml(owners=[ann]))
    await eventually(homeserver.bot_has_keys)
    new_key(ann, room)
    await ask(ann, room, model, "two")
    assert "one" in model.requests[-1].text


async def test_doctor_tells_when_the_keys_were_lost_with_the_database(site, ann):
    async def errors():
        findings = json.loads((await site.cli("doctor", "--json")).out)
        return [f["message"] for f in findings if (f["check"], f["level"]) == ("matrix", "error")]

    await ann.private_room()
    await site.stop()
    assert await errors() == []
    for file in load_config(site.config_file).state_dir.glob("aidaemon.db*"):
        file.unlink()
    assert await errors() == [LOST_KEYS]


async def test_init_checks_the_token(site, model, homeserver):
    site.config_file.unlink()
    provider = ("custom", f"{model.url}/none", "", "big", "y")
    wrong = (homeserver.url, "wrong-token", "", "n")
    right = (homeserver.url, homeserver.bot.access_token, "@ann:example.test")
    result = await site.cli("init", stdin="\n".join([*provider, "n", "n", "y", *wrong, *right, ""]))
    assert "rejects the bot's token" in result.err
    assert f"It works: {homeserver.bot.user_id}" in result.err
    assert await check(site) == homeserver.bot.user_id


async def test_malformed_events_hold_nothing_up(model, homeserver, ann):
    room = await ann.private_room(False)
    await ask(ann, room, model, "one")
    keys = await homeserver.call(ann.account, "POST", "/keys/query", {"device_keys": {ann.bot: []}})
    name = homeserver.bot.device_id
    curve = keys["device_keys"][ann.bot][name]["keys"][f"curve25519:{name}"]
    parts = [
        {"type": kind, "body": body} for kind in (0, 1, 7, -1, "x") for body in ("", "AwoA", 3)
    ]
    direct = [{}, *({"sender_key": curve, "ciphertext": {curve: part}} for part in parts)]
    for number, content in enumerate(direct):
        body = {"messages": {ann.bot: {"*": content}}}
        await homeserver.call(ann.account, "PUT", f"/sendToDevice/m.room.encrypted/{number}", body)
    for content in ({}, {"ciphertext": 3}, {"ciphertext": "AwoA", "session_id": []}):
        await ann.send(room, content, "m.room.encrypted")
    await ann.send(room, {"m.relates_to": 3}, "m.reaction")
    await ask(ann, room, model, "two", reply_to="..", **{"m.mentions": {}, "formatted_body": 3})


@pytest.mark.parametrize("encrypted", [False, True])
async def test_an_image_comes_with_its_caption_and_no_key_is_logged(model, ann, caplog, encrypted):
    caplog.set_level(logging.DEBUG, "aidaemon")
    room, picture = await ann.private_room(encrypted), io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(picture, "PNG")
    sent = await ann.send_file(room, "red.png", picture.getvalue(), "image/png", "What colour?")
    await ann.hears(room, "ok")
    assert "What colour?" in model.requests[-1].text
    assert len(model.requests[-1].images) == 1
    await ask(ann, room, model, "And this?", reply_to=sent)
    assert len(model.requests[-1].images) == 2
    if encrypted:
        key = ann.events[sent].content["file"]["key"]["k"]
        ours = [r.getMessage() for r in caplog.records if r.name.startswith("aidaemon")]
        assert key not in "".join(ours) + model.requests[-1].text


async def test_no_key_is_lost_whichever_write_fails(site, model, homeserver, monkeypatch):
    keep, failed = Gateway.keep, set()

    async def failing_once(self, key, value):
        # Without a room key's id and its place on the shelf, which are new at each try.
        if (kind := re.sub(r"/\d+$", "", key.rsplit(",", 1)[0])) not in failed:
            failed.add(kind)
            raise StorageError("The disk is full.")
        await keep(self, key, value)

    monkeypatch.setattr(Gateway, "keep", failing_once)
    monkeypatch.setattr(syncing, "BACKOFF", Backoff(0.05, 0.2))
    ann = await homeserver.person("ann")
    await site.start(homeserver.toml(owners=[ann]))
    await eventually(homeserver.bot_has_keys)
    room = await ann.private_room()
    failed.clear()
    await ask(ann, room, model, "one")
    await site.restart()
    await ask(ann, room, model, "two")
    assert len(model.requests) == len(ann.shown(room)) == 2


async def test_a_withheld_key_is_reported_without_waiting(model, homeserver, ann, monkeypatch):
    monkeypatch.setattr(unread, "PATIENCE_SECS", 3600)
    room = await ann.private_room()
    ann.client.olm.create_outbound_group_session(room)
    session = ann.client.olm.outbound_group_sessions[room]
    session.shared = True
    await ann.say(room, "Sealed words.")
    refusal = {"code": "m.unverified", "room_id": room, "session_id": session.id}
    body = {"messages": {ann.bot: {"*": refusal}}}
    await homeserver.call(ann.account, "PUT", "/sendToDevice/m.room_key.withheld/1", body)
    await ann.hears(room, "unverified devices")
    assert model.requests == []


async def test_ciphertext_that_is_copied_by_another_is_not_their_words(model, homeserver, site):
    ann, bob = await homeserver.person("ann"), await homeserver.person("bob")
    await site.start(homeserver.toml(owners=[ann], members=[bob]))
    await eventually(homeserver.bot_has_keys)
    room = await ann.group_room(bob)
    said = await ann.say(room, "one", mention=True)
    await ann.hears(room, "ok")
    raw = await homeserver.call(bob.account, "GET", f"/rooms/{room}/event/{said}")
    where = f"/rooms/{room}/send/m.room.encrypted/1"
    await homeserver.call(bob.account, "PUT", where, raw["content"])
    await ask(ann, room, model, "two", mention=True)
    assert len(model.requests) == 2


async def test_a_key_that_comes_again_is_not_taken_for_a_fault(site, model, ann, monkeypatch):
    room = await ann.private_room()
    await ask(ann, room, model, "one")
    sessions, keep = len(list(ann.client.olm.session_store)), Gateway.keep
    await site.stop()

    async def all_but_the_place(self, key, value):
        await (gate(None) if key.endswith("/sync") else keep(self, key, value))

    # It is not for the bot, so nothing is sent that needs a session.
    new_key(ann, room)
    await ann.say(room, "aside", msgtype="m.notice")
    with monkeypatch.context() as patch:
        patch.setattr(Gateway, "keep", all_but_the_place)
        for _ in range(3):
            gate = Gate()
            await site.restart()
            await gate.reached.wait()
    await site.restart()
    await ask(ann, room, model, "two")
    assert len(list(ann.client.olm.session_store)) == sessions + 1
