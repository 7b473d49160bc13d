"""The official client, held to one address, one key and a time limit."""

import asyncio
import ipaddress
import json
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import openai

_CONNECT_SECONDS = 10
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent")


class _Http(openai.DefaultAsyncHttpxClient):
    """It sees each attempt of the client's."""

    def __init__(self, address: str, key: str | None, seconds: float, is_account: bool) -> None:
        super().__init__(follow_redirects=False, trust_env=not is_here(address))
        self.key, self.seconds, self.is_account = key, seconds, is_account

    async def send(self, request: Any, **options: Any) -> Any:
        if not self.is_account:  # the client adds what the environment says of an OpenAI account
            for name in [name for name in request.headers if not name.startswith((*_PLAIN_HEADERS, "x-stainless"))]:
                del request.headers[name]
        if self.key:
            request.headers["Authorization"] = f"Bearer {self.key}"
        options["stream"] = False
        try:
            async with asyncio.timeout(self.seconds):  # the client's own limit starts again with each byte
                response = await super().send(request, **options)
        except TimeoutError:
            library = sys.modules[type(request).__module__.partition(".")[0]]  # it differs by the client's version
            raise library.ReadTimeout("no reply", request=request) from None
        if response.status_code == 200 and _tells_of_failure(response.content):
            response.status_code = 502
        return response


def client_for(address: str, key: str | None, seconds: float, retries: int, *, is_account: bool) -> Any:
    """It tries again after a 429, a 5xx, a timeout or a lost connection, with growing pauses."""
    return openai.AsyncOpenAI(
        base_url=address,
        api_key="none",
        timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
        max_retries=retries,
        http_client=_Http(address, key, seconds, is_account),
    )


def _tells_of_failure(body: bytes) -> bool:
    """Some gateways answer 200 and then give the error."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        answer = json.loads(body)
        return answer["choices"][0].get("finish_reason") == "error" if "choices" in answer else bool(answer["error"])
    return False


def is_here(address: str) -> bool:
    """Whether it is on this machine, so that no proxy is to see the texts."""
    host = urlsplit(address).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    return host == "localhost"
