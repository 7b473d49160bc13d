"""Asking an OpenAI-compatible server: many requests at a time, each under a time limit, and none twice."""

import asyncio
import hashlib
import ipaddress
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from bayesseq.labellers.prompt import Prompt
from bayesseq.labellers.settings import Settings
from bayesseq.support import progress
from bayesseq.support.cache import Cache
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

_LONGEST_PAUSE = 8.0
"""Seconds. The client waits no longer between attempts, unless the server asks it to."""
_MOST_FAILURES = 10
"""In a row. More than that is the server's fault, and not that of the texts."""
_SHORTEST_KEY = 8
_WISHES = {"temperature": "a temperature", "response_format": "a schema for its replies"}
_REJECTED = (400, 413, 422, 501)
"""Statuses that blame the request: one of its wishes, or its text."""
_HOPELESS = {
    401: ("key_variable", "Check the key, and that key_variable names the variable which holds it."),
    402: ("key_variable", "Check the account's credit."),
    403: ("key_variable", "Check that the key may use this model."),
    404: ("model", "Check the model's name, and the endpoint, which usually ends in /v1."),
    405: ("endpoint", "Check the endpoint, which usually ends in /v1."),
    **dict.fromkeys(
        (301, 302, 303, 307, 308), ("endpoint", "Texts go only to the address that you name, so correct it.")
    ),
}
"""By the status that no other text would change: the key at fault, and the remedy."""


class Reply(NamedTuple):
    """`content` if the model finished its answer. Otherwise `lack` says why it has none."""

    content: str = ""
    lack: str = ""
    has_failed: bool = False
    """Whether the request itself failed. Such a reply is not cached, so the next run asks again."""


class Chat:
    def __init__(self, settings: Settings, prompt: Prompt) -> None:
        self.settings, self.prompt, self.cache = settings, prompt, Cache("replies")
        self.address = settings.get("endpoint").strip().rstrip("/").removesuffix("/chat/completions")
        self.timeout, self.retries = settings.get("timeout", 120), settings.get("retries", 5)
        self.options = {"model": settings.get("model"), **json.loads(json.dumps(settings.get("options", {})))}
        structure = {
            "type": "json_schema",
            "json_schema": {"name": "entities", "strict": True, "schema": prompt.schema},
        }
        wishes = {"temperature": 0, "response_format": structure}
        self.wishes = {key: value for key, value in wishes.items() if key not in self.options}
        """What is asked for until the server shows that it cannot give it."""
        self._stem = hashlib.sha256(json.dumps([self.address, self.options, prompt.opening], sort_keys=True).encode())
        self._failures, self._has_answered = 0, False

    def api_key(self) -> str | None:
        if (name := self.settings.get("key_variable")) is None:
            return None
        if not ((key := os.environ.get(name, "").strip()) and key.isascii() and key.isprintable()):
            shown = name if name.isupper() else "that it names"  # anything else may be the key itself
            state = "holds characters that no key has" if key else "is not set"
            raise self.settings.fault("key_variable", f"the environment variable {shown} {state}. Put the key in it.")
        return key

    def key_of(self, text: str) -> bytes:
        """In the cache. It covers all that decides a reply."""
        digest = self._stem.copy()
        digest.update(text.encode(errors="surrogatepass"))
        return digest.digest()

    def cached(self, texts: Sequence[str]) -> dict[str, Reply]:
        keys = {self.key_of(text): text for text in texts}
        found = {keys[key]: Reply(*json.loads(data)) for key, data in self.cache.get(list(keys)).items()}
        self._has_answered |= bool(found)
        return found

    def replies(self, texts: Sequence[str], notes: Notes) -> dict[str, Reply]:
        """By text. Each is cached as it arrives."""
        if not texts:
            return {}
        from anyio.from_thread import start_blocking_portal

        # The loop has a thread of its own, since a notebook's is taken. Leaving the block cancels its requests.
        with progress.task(f"Asking {self.settings.name}", len(texts)) as advance, start_blocking_portal() as portal:
            found = portal.call(self._ask_all, texts, advance, notes)
        if not self._has_answered:
            raise self._given_up(found[texts[-1]].lack)
        return found

    async def _ask_all(self, texts: Sequence[str], advance: progress.Advance, notes: Notes) -> dict[str, Reply]:
        found, waiting = dict[str, Reply](), iter(texts)

        async def work() -> None:
            for text in waiting:
                found[text] = reply = await self._ask(client, text, notes)
                if not reply.has_failed:
                    self._has_answered, self._failures = True, 0
                    self.cache.put({self.key_of(text): json.dumps(reply[:2]).encode()})
                advance(1)

        try:
            async with self._client() as client, asyncio.TaskGroup() as group:
                for _ in range(self.settings.get("concurrency", 4)):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return found

    def _client(self) -> Any:
        import openai

        # Nothing of an OpenAI account's goes to a server for which the user named no key of that account.
        key, unsent = self.api_key(), ["OpenAI-Organization", "OpenAI-Project"]
        is_account = self.settings.get("key_variable") == "OPENAI_API_KEY"
        return openai.AsyncOpenAI(
            base_url=self.address,
            api_key=key or "none",
            timeout=self.timeout,
            max_retries=self.retries,
            default_headers={} if is_account else dict.fromkeys(unsent, openai.Omit()),  # type: ignore[arg-type]
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False, trust_env=not _is_here(self.address)),
        )

    async def _ask(self, client: Any, text: str, notes: Notes) -> Reply:
        """The client tries again after a 429, a 5xx or a lost connection, with growing pauses."""
        import openai

        wishes = dict(self.wishes)
        while True:
            try:
                async with asyncio.timeout((self.retries + 1) * self.timeout + self.retries * _LONGEST_PAUSE):
                    response = await client.chat.completions.with_raw_response.create(
                        model=self.options["model"],
                        messages=self.prompt.messages(text),
                        extra_body=wishes | self.options,
                    )
            except (TimeoutError, openai.APITimeoutError):
                return self._failed(f"there was no reply within {self.timeout:g} seconds; timeout sets that")
            except openai.APIConnectionError as error:
                detail = self._safe(str(error.__cause__ or error))
                if type(error.__cause__).__name__ == "ConnectError":  # by name: the client's HTTP library has changed
                    raise self._given_up(f"the server cannot be reached ({detail})") from None
                return self._failed(f"the connection was lost ({detail})")
            except openai.APIStatusError as error:
                said = error.body.get("message", error.body) if isinstance(error.body, Mapping) else error.body
                cause = f"the server answered {error.status_code}, {quote(self._safe(str(said or '')), 200)}"
                if error.status_code in _HOPELESS:
                    key, remedy = _HOPELESS[error.status_code]
                    raise self.settings.fault(key, f"{cause}. {remedy}") from None
                if error.status_code not in _REJECTED:
                    return self._failed(cause)
                if error.code == "content_filter":
                    return Reply(lack="refusal")
                named = [key for key in wishes if key in str(error.body)]
                if not (named or "response_format" in wishes):
                    return self._failed(cause, is_the_text=True)
                del wishes[named[0] if named else "response_format"]
            else:
                for key in self.wishes.keys() - wishes.keys():
                    del self.wishes[key]
                    notes.tell(f"the server of {self.settings.who} does not take {_WISHES[key]}, and is asked without")
                return self._reply_in(response.content)

    def _reply_in(self, body: bytes) -> Reply:
        try:
            choice = json.loads(body)["choices"][0]
            finish, message = choice.get("finish_reason"), choice["message"]
            content = message.get("content") or ""
            if isinstance(content, list):
                content = "".join(part.get("text", "") for part in content)
            if finish == "error":
                raise ValueError
            if message.get("refusal") or finish == "content_filter":
                return Reply(lack="refusal")
            return Reply(lack="cut-off reply") if finish == "length" else Reply(self._safe(content))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = quote(self._safe(body.decode(errors="replace")), 200)
            return self._failed(f"the server's answer is no chat completion: {shown}")

    def _safe(self, said: str) -> str:
        """What a server said, without the key. Some repeat it, and a short one is a mere stand-in such as "none"."""
        return said.replace(key, "[the key]") if len(key := self.api_key() or "") >= _SHORTEST_KEY else said.strip()

    def _failed(self, cause: str, *, is_the_text: bool = False) -> Reply:
        """One failure costs its text an answer, and many in a row end the run."""
        self._failures += not (is_the_text and self._has_answered)
        if self._failures >= _MOST_FAILURES:
            raise self._given_up(cause)
        return Reply(lack=cause, has_failed=True)

    def _given_up(self, cause: str) -> InputError:
        kept = " The replies so far are cached." * (self._has_answered and self.cache.limit > 0)
        return self.settings.fault(
            "endpoint", f"its requests fail: {cause}. Check the server and the address, and run again.{kept}"
        )


def _is_here(address: str) -> bool:
    """Whether it is on this machine, so that no proxy is to see the texts."""
    host = urlsplit(address).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    return host == "localhost"
