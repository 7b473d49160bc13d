"""A fine-tuned tagger as a plain Hugging Face token-classification model, with its model card."""

import copy
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayesseq.core.tags import types_of
from bayesseq.support.errors import BayesseqError
from bayesseq.support.version import __version__
from bayesseq.taggers import hub
from bayesseq.taggers.pretrained import PretrainedTagger
from bayesseq.taggers.transformer import TransformerTagger
from bayesseq.taggers.tuned import TunedBody

_CARD = """\
---
library_name: transformers
pipeline_tag: token-classification
tags: [bayesseq]
{base}---

# A span tagger

This model marks spans of these types, with IOB2 tags:

    {types}

It is {origin}, fine-tuned with bayesseq {version}. It needs only `transformers`:

```python
from transformers import pipeline

tag = pipeline("token-classification", "path/to/this/folder", aggregation_strategy="{strategy}", stride={stride})
print(tag("Some text to tag."))
```

Keep `stride`: without it, the pipeline reads only the first {length} pieces of a text. An entity's `word` is
spelled as the tokenizer has it, so take `text[start:end]` for the text itself.

## Limits

The model tags each word piece by itself. The bayesseq tagger that it came from also has a CRF, which keeps a span in
one piece, and splits words by rules of its own. So expect an F1 one to four points lower here; the gap
narrows with more training. The scores are not probabilities of whole spans.

It has not been scored. Before you share it, add its training data, its scores on your test set and its licence here.
The encoder's licence applies to it too.
"""


def writer(tagger: Any) -> Callable[[Path], None]:
    """What writes `tagger` into a folder. If it cannot be written, the error says how to train one that can."""
    body = getattr(getattr(tagger, "network", None), "body", None)
    if not (isinstance(body, TunedBody) and body.has_head):
        raise BayesseqError(_refusal(tagger, body))
    encoder, tokenizer = body.encoder, copy.deepcopy(body.encoder.tokenizer)
    tokenizer.model_max_length = length = encoder.room + len(encoder.before) + len(encoder.after)
    # The pipeline can tell where a word starts only in WordPiece. Otherwise it takes "Oslo," for one word.
    knows_words = getattr(tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None)
    card = _CARD.format(
        base=f"base_model: {json.dumps(tagger.base)}\n" if tagger.base else "",
        origin=f"`{tagger.base}`" if tagger.base else f"a `{encoder.model.config.model_type}` encoder",
        types=json.dumps(types_of(tagger.tags), ensure_ascii=False),
        version=__version__,
        strategy="first" if knows_words else "simple",
        stride=length // 8,
        length=length,
    )

    def write(folder: Path) -> None:
        hub.save(folder, tokenizer, encoder.model)
        (folder / "README.md").write_text(card, encoding="utf-8", errors="replace")

    return write


def _refusal(tagger: Any, body: Any) -> str:
    if isinstance(tagger, PretrainedTagger):
        return "this is a Hugging Face token-classification model already. Give it to transformers as it is."
    encoder = ""
    if not isinstance(tagger, TransformerTagger):
        why = f"a {getattr(tagger, 'kind', type(tagger).__name__)} tagger is no transformer"
    elif isinstance(body, TunedBody) and not body.can_have_head:
        why = f"transformers has no token classifier for this {body.encoder.model.config.model_type} encoder"
    else:
        why = "this tagger's encoder is frozen, and transformers has nothing like the network on top of it"
        if tagger.fine_tune:
            why = "this tagger has no head for word pieces, as it learned from counts or in an earlier release"
        encoder = f" --encoder {shlex.quote(tagger.base)}" if tagger.base else ""
    return (
        f"{why}. Export it with --as spacy, or train one that transformers can load: "
        f"bayesseq train LABELS --tagger transformer --fine-tune{encoder} -o tuned. "
        "LABELS may be a consensus, gold, or what this tagger predicts."
    )
