"""Search on a site's library, without the rest of the daemon."""

from contextlib import asynccontextmanager

from tests.harness import opened


def names(hits):
    return [hit.skill.name for hit in hits]


class Searching:
    def __init__(self, app):
        self.app = app
        self.engine = app.search
        self.catalog = app.library.catalog

    async def find(self, text, scope="ann", **options):
        return await self.engine.find(text, await self.catalog(), scope, **options)

    async def teach(self, name, text, cause="named", scope="ann"):
        skill = (await self.catalog()).get(name)
        await self.app.examples.add(scope, skill.id, text, cause)


@asynccontextmanager
async def searching(site, embeddings="off", background=True, provider="retries = 0", more=""):
    site.configure(f'[skills]\nembeddings = "{embeddings}"\n{more}', provider)
    async with opened(site.config_file, "daemon" if background else "transient", site.clock) as app:
        yield Searching(app)
