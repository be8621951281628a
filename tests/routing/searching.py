"""Search on a site's library, without the rest of the daemon."""

from contextlib import asynccontextmanager

from aidaemon.operations.registry import open_operations
from aidaemon.settings import load_config


def names(hits):
    return [hit.skill.name for hit in hits]


class Searching:
    def __init__(self, operations):
        self.operations = operations
        self.engine = operations.routing.search
        self.catalog = operations.library.catalog

    async def find(self, text, scope="ann", **options):
        return await self.engine.find(text, await self.catalog(), scope, **options)

    async def teach(self, name, text, cause="named", scope="ann"):
        skill = (await self.catalog()).get(name)
        await self.operations.routing.examples.add(scope, skill.id, text, cause)


@asynccontextmanager
async def searching(site, embeddings="off", background=True, provider="retries = 0"):
    site.configure(f'[skills]\nembeddings = "{embeddings}"', provider)
    config = load_config(site.config_file)
    async with open_operations(config, site.clock, watching=True, indexing=background) as opened:
        yield Searching(opened)
