"""A tagger as a spaCy pipeline. spaCy finds the component and the tokenizer through the package's entry points.

spaCy imports this module whenever it makes any pipeline, so all that is heavy is imported where it is used.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from spacy import blank
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import DummyTokenizer, minibatch, registry

from bayesseq.core.tags import types_of
from bayesseq.core.tokens import tokenize
from bayesseq.support.errors import ProgramError

NAME = "bayesseq"
"""Of the component, and of the span group whose `attrs["scores"]` are the entities' probabilities."""
_TOKENIZER, _FOLDER = "bayesseq.Tokenizer.v1", "tagger"


class Tokenizer(DummyTokenizer):
    """Splits text as `bayesseq predict` does, so that both give the same spans."""

    def __init__(self, nlp: Language) -> None:
        self.vocab = nlp.vocab

    def __call__(self, text: str) -> Doc:
        words, spaces, done = [], [], 0
        for token, start, end in zip(*tokenize(text), strict=True):
            if start > done:
                words.append(text[done:start])
                spaces.append(False)
            words.append(token)
            spaces.append(text[end : end + 1] == " ")
            done = end + spaces[-1]
        rest = [text[done:]] if done < len(text) else []
        return Doc(self.vocab, words + rest, spaces + [False] * len(rest))


@registry.tokenizers(_TOKENIZER)
def make_tokenizer() -> Callable[[Language], Tokenizer]:
    return Tokenizer


class Component:
    """Sets `doc.ents`, in place of any that were there."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.tagger: Any = None

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(types_of(self.tagger.tags)) if self.tagger else ()

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        from bayesseq.taggers.tagging import spans_in

        if self.tagger is None:
            raise ProgramError("this component has no tagger. Load a folder that `bayesseq export --as spacy` wrote.")
        for batch in minibatch(docs, batch_size):
            solid = [[token for token in doc if not token.is_space] for doc in batch]
            found = spans_in(self.tagger, [[token.text for token in tokens] for tokens in solid])
            for doc, tokens, (spans, probabilities, _) in zip(batch, solid, found, strict=True):
                doc.ents = ents = [
                    Span(doc, tokens[start].i, tokens[end - 1].i + 1, kind) for start, end, kind in spans
                ]
                doc.spans[NAME] = ents
                doc.spans[NAME].attrs["scores"] = list(probabilities)
                yield doc

    def to_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> None:
        self.tagger.save(Path(path) / _FOLDER)

    def from_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> Self:
        from bayesseq.taggers.choosing import load_tagger

        self.tagger = load_tagger(Path(path).absolute() / _FOLDER, device=self.device)
        return self


@Language.factory(NAME, default_config={"device": "auto"}, assigns=["doc.ents", "doc.spans"])
def make_component(nlp: Language, name: str, device: str) -> Component:
    return Component(device)


def writer(tagger: Any) -> Callable[[Path], None]:
    """What writes `tagger` into a folder."""
    nlp = blank("xx", config={"nlp": {"tokenizer": {"@tokenizers": _TOKENIZER}}})
    component: Any = nlp.add_pipe(NAME)
    component.tagger = tagger
    nlp.meta.update(name="bayesseq_tagger", description="A span tagger from bayesseq.", requirements=["bayesseq"])
    return nlp.to_disk
