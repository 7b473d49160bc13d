"""Asking an OpenAI-compatible server: many requests at a time, each under a time limit, and none twice."""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bayesseq.labellers.prompt import Prompt
from bayesseq.labellers.settings import Settings
from bayesseq.labellers.wishes import Wishes
from bayesseq.support import progress
from bayesseq.support.cache import Cache
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

_MOST_FAILURES = 10
"""In a row. More than that is the server's fault, and not that of the texts."""
_SHORTEST_KEY = 8
_VARIABLE = re.compile(r"[A-Z]{1,15}\d?(?:_[A-Z]{0,15}\d?)*")
"""Anything else may be a key, which was put in place of its variable's name."""
_REJECTED = (400, 422, 501)
"""Statuses that blame the request: one of its wishes, or its text."""
_HOPELESS = {
    401: ("key_variable", "Check the key, and that key_variable names the variable which holds it."),
    402: ("key_variable", "Check the account's credit."),
    404: ("model", "Check the model's name, and the endpoint, which usually ends in /v1."),
    405: ("endpoint", "Check the endpoint, which usually ends in /v1."),
    **dict.fromkeys(
        (301, 302, 303, 307, 308), ("endpoint", "Texts go only to the address that you name, so correct it.")
    ),
}
"""By the status that no other text would change: the key at fault, and the remedy."""


class Reply(NamedTuple):
    """What the model said. `lack` says why that is no answer, unless it is one."""

    content: str = ""
    lack: str = ""
    has_failed: bool = False
    """Whether the request itself failed. The next run then asks again."""


class Chat:
    def __init__(self, settings: Settings, prompt: Prompt) -> None:
        self.settings, self.prompt, self.cache = settings, prompt, Cache("replies")
        self.address = settings.get("endpoint").strip().rstrip("/").removesuffix("/chat/completions")
        self.timeout = settings.get("timeout", 120)
        self.options = {"model": settings.get("model"), **json.loads(json.dumps(settings.get("options", {})))}
        self.wishes = Wishes(prompt, self.options)
        self._stem = hashlib.sha256(json.dumps([self.address, self.options, prompt.opening], sort_keys=True).encode())
        self._failures, self._has_answered = 0, False
        self._failed_before: set[str] = set()

    def api_key(self) -> str | None:
        if (name := self.settings.get("key_variable")) is None:
            return None
        if not ((key := os.environ.get(name, "").strip()) and key.isascii() and key.isprintable()):
            shown = name if _VARIABLE.fullmatch(name) else "that it names"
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
        self._failed_before = {text for text, reply in found.items() if reply.has_failed}
        self._has_answered |= len(found) > len(self._failed_before)
        return {text: reply for text, reply in found.items() if not reply.has_failed}

    def replies(self, texts: Sequence[str], notes: Notes) -> dict[str, Reply]:
        """By text. Each is cached as it arrives."""
        if not texts:
            return {}
        from anyio.from_thread import start_blocking_portal

        # The loop has a thread of its own, since a notebook's is taken. Leaving the block cancels its requests.
        with progress.task(f"Asking {self.settings.name}", len(texts)) as advance, start_blocking_portal() as portal:
            found = portal.call(self._ask_all, texts, advance, notes)
        if not self._has_answered:
            raise self._given_up(next(iter(found.values())).lack)
        return found

    async def _ask_all(self, texts: Sequence[str], advance: progress.Advance, notes: Notes) -> dict[str, Reply]:
        from bayesseq.labellers.connection import client_for

        found, waiting = dict[str, Reply](), iter(texts)

        async def work() -> None:
            for text in waiting:
                found[text] = reply = await self._ask(client, text, notes)
                self.cache.put({self.key_of(text): json.dumps(reply).encode()})
                self._has_answered |= not reply.has_failed
                # A text that failed in an earlier run too says nothing about the server.
                self._failures = self._failures + (text not in self._failed_before) if reply.has_failed else 0
                if self._failures >= _MOST_FAILURES:
                    raise self._given_up(reply.lack)
                advance(1)

        is_account, retries = self.settings.get("key_variable") == "OPENAI_API_KEY", self.settings.get("retries", 5)
        client = client_for(self.address, self.api_key(), self.timeout, retries, is_account=is_account)
        try:
            async with client, asyncio.TaskGroup() as group:
                for _ in range(self.settings.get("concurrency", 4)):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return found

    async def _ask(self, client: Any, text: str, notes: Notes) -> Reply:
        import openai

        without: dict[str, int] = {}
        while True:
            body = self.wishes.body(text, without)
            try:
                create = client.chat.completions.with_raw_response.create
                response = await create(model=body["model"], messages=body["messages"], extra_body=body)
            except openai.APIConnectionError as error:
                return self._without_answer(error.__cause__ or error)
            except openai.APIStatusError as error:
                if error.code == "content_filter":
                    return Reply(lack="refusal")
                is_rejected = error.status_code in _REJECTED
                blamed = self.wishes.blamed(str(error.body), body, may_guess=is_rejected)
                if not (blamed and (is_rejected or error.status_code == 500)):
                    return self._refused(error.status_code, error.body)
                without |= blamed
            else:
                for what in self.wishes.succeeded(without):
                    notes.tell(f"the server of {self.settings.who} does not take {what}, and is asked without")
                return self._reply_in(response.content)

    def _without_answer(self, error: BaseException) -> Reply:
        kind, detail = type(error).__name__, self._safe(str(error))  # the client's HTTP library differs by version
        if kind in ("ConnectError", "ConnectTimeout"):
            raise self._given_up(f"the server cannot be reached ({detail or 'it does not answer'})") from None
        if kind.endswith("Timeout"):
            return _failed(f"there was no reply within {self.timeout:g} seconds; timeout sets that")
        return _failed(f"the connection was lost ({detail})")

    def _refused(self, status: int, body: Any) -> Reply:
        said = body.get("message", body) if isinstance(body, Mapping) else body
        cause = f"the server answered {status}, {quote(self._safe(str(said or '')), 200)}"
        if status in _HOPELESS:
            key, remedy = _HOPELESS[status]
            raise self.settings.fault(key, f"{cause}. {remedy}") from None
        return _failed(cause)

    def _reply_in(self, body: bytes) -> Reply:
        try:
            choice = json.loads(body)["choices"][0]
            finish, message = choice.get("finish_reason"), choice["message"]
            content = message.get("content") or ""
            if isinstance(content, list):
                content = "".join(part.get("text", "") for part in content)
            if message.get("refusal") or finish == "content_filter":
                return Reply(self._safe(str(message.get("refusal") or content)), "refusal")
            return Reply(self._safe(content), "cut-off reply" * (finish == "length"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            shown = quote(self._safe(body.decode(errors="replace")), 200)
            return _failed(f"the server's answer is no chat completion: {shown}")

    def _safe(self, said: str) -> str:
        """What a server said, without the key. Some repeat it, and a short one is a mere stand-in such as "none"."""
        return said.replace(key, "[the key]") if len(key := self.api_key() or "") >= _SHORTEST_KEY else said.strip()

    def _given_up(self, cause: str) -> InputError:
        kept = " The replies so far are cached." * (self._has_answered and self.cache.limit > 0)
        return self.settings.fault(
            "endpoint", f"its requests fail: {cause}. Check the server and the address, and run again.{kept}"
        )


def _failed(cause: str) -> Reply:
    return Reply(lack=cause, has_failed=True)
