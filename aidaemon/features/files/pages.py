"""What takes up the disk."""

from aidaemon.features.files.disk import Disk
from aidaemon.ui.pages import Done, MenuEntry, Page, Routes, Visit

MENU = MenuEntry("disk", "Disk", "M3 14l3-9h12l3 9v5H3zM3 14h18M7 16.5h.1")

_MOST = 200


def routes(disk: Disk) -> Routes:
    async def show(visit: Visit) -> Page:
        return Page("disk", usage=await disk.usage(visit.actor), most=_MOST)

    async def clear(visit: Visit) -> Done:
        return Done(await disk.clear(visit.actor, visit["id"]))

    return {"GET disk": show, "POST disk/clear": clear}
