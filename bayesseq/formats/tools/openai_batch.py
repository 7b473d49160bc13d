"""OpenAI's Batch API: a line for each reply, which names its text by `custom_id`."""

from collections.abc import Iterator, Sequence
from typing import Any

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch, Objects
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.tools import llm
from bayesseq.formats.values import Object, maybe, name_of, objects_at
from bayesseq.support.errors import InputError, located

KEYS = ("custom_id", "response", "status_code", "body", "model", "choices", "message", "content", "finish_reason")


def looks_like(data: Object) -> bool:
    response = data.get("response")
    is_reply = "body" in response if isinstance(response, dict) else response is None and bool(data.get("error"))
    return "custom_id" in data and (is_reply or _is_request(data))


def _is_request(data: Object) -> bool:
    return "url" in data and isinstance(data.get("body"), dict)


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    if _is_request(sample[0]):
        if batch.file.depth:
            batch.notes.tell(f"{batch.file.name} holds a batch's prompts, and is not read")
            return iter(())
        raise InputError(
            "it holds a batch's requests, in which the prompt cannot be told from the text. In its place give the "
            'texts, as in {"id": "CUSTOM_ID", "text": "..."}.',
            batch.file.name,
        )
    models = (name for data in sample if isinstance(name := _body(data).get("model"), str))
    key = batch.choices.columns.get("id", "id")
    usual = next(models, None)  # a failed request names none

    def replies() -> Iterator[tuple[Object, str]]:
        for data, where in objects:
            with located(where):
                body = _body(data)
                about = {key: data.get("custom_id"), "model": name_of(body.get("model")) or usual}
                own = _replies(body) or [None]
            yield from ((about | {"response": reply}, where) for reply in own)

    return llm.read(replies(), [{key: 0, "response": ""}], batch)


def _body(data: Object) -> Object:
    body = response.get("body") if isinstance(response := data.get("response"), dict) else None
    return body if isinstance(body, dict) else {}


def _replies(body: Object) -> list[Any]:
    """Of chat completions, one for each choice; of the Responses API, one. `None` is a refusal or a cut-off."""
    replies = []
    for choice in objects_at(body, "choices"):
        message = maybe(choice, "message", dict) or {}
        calls = [(maybe(call, "function", dict) or {}).get("arguments") for call in objects_at(message, "tool_calls")]
        is_whole = choice.get("finish_reason") not in ("length", "content_filter") and not message.get("refusal")
        replies.append(_joined(calls or [message.get("content", choice.get("text"))]) if is_whole else None)
    if body.get("status") == "completed":
        output = objects_at(body, "output")
        texts = [
            part.get("text") for own in output if own.get("type") == "message" for part in objects_at(own, "content")
        ]
        replies.append(_joined([own["arguments"] for own in output if "arguments" in own] or texts))
    return replies


def _joined(parts: list[Any]) -> str | None:
    return "\n".join(parts) if parts and all(isinstance(part, str) for part in parts) else None


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS)
