"""The console without a browser."""

import re

import aiohttp


class Client:
    def __init__(self, site):
        self.site, self.cookie, self.csrf, self.place = site, "", "", ""

    async def request(self, method, page, body=None, **headers):
        own = {"Cookie": self.cookie, "Origin": self.site.url, "X-CSRF-Token": self.csrf}
        url = f"{self.site.url}/console/{self.place}{page}"
        async with aiohttp.request(method, url, json=body, headers=own | headers) as response:
            self.text = await response.text()
            return response

    async def status(self, *arguments, **headers):
        return (await self.request(*arguments, **headers)).status

    async def sign_in(self, link=None, **headers):
        link = link or await self.site.operation("signins.link")
        response = await self.request("POST", "sign-in", {"code": link.split("#")[1]}, **headers)
        if response.ok:
            self.cookie = response.headers["Set-Cookie"].split(";")[0]
            self.place = re.search(r"s-\w+/", self.text)[0]
            await self.request("GET", "facts")
            self.csrf = re.search(r'csrf-token" content="(\w+)', self.text)[1]
        return response
