"""What a request asks for and can do without, and what its server has shown that it does not take."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from bayesseq.labellers.prompt import Prompt

_SCHEMA = "response_format"
_WISHES = {
    _SCHEMA: ("a schema for its replies", (_SCHEMA, "schema", "grammar", "structured")),
    "temperature": ("a temperature", ("temperature",)),
    "system": ("a system message", ("system role", "system message", "'system'", "developer instruction")),
}
"""Each in words, and the words by which an error blames it."""
_CONVICTED = 2
"""A server that names a wish is believed at once. One that names none may have had a bad moment."""


class Wishes:
    def __init__(self, prompt: Prompt, options: Mapping[str, Any]) -> None:
        self.prompt, self.options = prompt, options
        self.standing = [name for name in _WISHES if name not in options]
        self._granted, self._strikes = set[str](), Counter[str]()

    def body(self, text: str, without: Mapping[str, int]) -> dict[str, Any]:
        messages, wished = self.prompt.messages(text), [name for name in self.standing if name not in without]
        if "system" not in wished:
            system, first, *rest = messages
            messages = [first | {"content": f"{system['content']}\n\n{first['content']}"}, *rest]
        schema = {
            "type": "json_schema",
            "json_schema": {"name": "entities", "strict": True, "schema": self.prompt.schema},
        }
        fields = {name: value for name, value in (("temperature", 0), (_SCHEMA, schema)) if name in wished}
        return {"messages": messages, **fields, **self.options}

    def blamed(self, error: str, sent: Mapping[str, Any], *, may_guess: bool) -> dict[str, int]:
        """The wish of the request `sent` to leave out next, if any, with the strikes that it gets if that helps."""
        held = [name for name in _WISHES if name in (*sent, sent["messages"][0]["role"]) and name not in self.options]
        if named := [name for name in held if any(word in error.lower() for word in _WISHES[name][1])]:
            return {named[0]: _CONVICTED}
        return {_SCHEMA: 1} if may_guess and _SCHEMA in held else {}

    def succeeded(self, without: Mapping[str, int]) -> list[str]:
        """Note a request that was answered, and give in words what is no longer asked for because of it."""
        self._granted.update(name for name in self.standing if name not in without)
        self._strikes.update(without)
        dropped = [name for name in self.standing if self._strikes[name] >= _CONVICTED and name not in self._granted]
        self.standing = [name for name in self.standing if name not in dropped]
        return [_WISHES[name][0] for name in dropped]
