"""A Hugging Face token-classification model as a tagger that predicts and does not learn."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from bayesseq.core.arrays import Floats, offsets_of
from bayesseq.core.tags import any_legal, clean_label, parse_tag, tag_names
from bayesseq.support import progress
from bayesseq.support.devices import low_precision, pick_device
from bayesseq.support.errors import InputError, UsageError, quote
from bayesseq.taggers import hub
from bayesseq.taggers.encoder import Origin
from bayesseq.taggers.protocol import ChainTagger, Sentences, safe_log

_AS_BEGIN = 1e-3
"""The share of an I's probability that may open a span, so that IOB1 and IO models can be read."""


class PretrainedTagger(ChainTagger):
    """Each word takes the prediction for its first piece. Any tag scheme becomes IOB2."""

    kind = "token-classification"

    def __init__(self, name: str, *, device: str = "auto", tags: Sequence[str] = ()) -> None:
        """`tags` stand for the model's labels, if those are mere numbers."""
        place = pick_device(device)
        self.encoder = Origin(name).load(classifier=True).to(place, low_precision(place) or torch.float32).eval()
        config = self.encoder.model.config
        names = [config.id2label[number] for number in range(config.num_labels)]
        if all(re.fullmatch(r"(LABEL_)?\d+", label) for label in names):
            if len(tags) != len(names):
                raise UsageError(
                    f"the model {quote(name, 200)} does not say what its {len(names)} labels mean: they are "
                    f"{quote(names[0])} and so on. Name all of them in order, as in --tagger-tags O,B-PER,I-PER, "
                    'or in a sources file tags = ["O", "B-PER", "I-PER"].'
                )
            names = list(tags)
            hub.name_labels(config, names)
        labels = [_role_and_type(label) for label in _with_roles_first(names)]
        self.tags = tag_names(sorted({label for role, label in labels if role != "O"}))
        self.meaning = np.zeros((len(labels), len(self.tags)))
        """[the model's label, tag]"""
        for row, (role, label) in zip(self.meaning, labels, strict=True):
            begin = 0 if role == "O" else self.tags.index(f"B-{label}")
            if role in "OBS":
                row[begin] = 1
            else:
                row[begin : begin + 2] = _AS_BEGIN if ("B", label) in labels else 0.3, 1

    def save(self, folder: str | os.PathLike[str]) -> None:
        hub.save(Path(folder), self.encoder.tokenizer, self.encoder.model)

    def chain(self, sentences: Sentences) -> tuple[Floats, Floats]:
        offsets = offsets_of([len(sentence) for sentence in sentences])
        scores = np.empty((offsets[-1], len(self.tags)))
        found = self.encoder.each_sentence(
            sentences, lambda output: output.logits.float().softmax(-1), first_piece=True
        )
        with progress.task("Tagging", len(scores)) as advance:
            for number, probabilities in found:
                scores[offsets[number] : offsets[number + 1]] = safe_log(probabilities @ self.meaning)
                advance(len(probabilities))
        return scores, any_legal(len(self.tags))


def _with_roles_first(labels: list[str]) -> list[str]:
    """Labels such as PER-B, as B-PER. Those of a model that has none, or has B-PER too, stay as they are."""
    turned = [re.sub(r"(?i)^(.+)[-_]([BIESLU])$", r"\2-\1", label) for label in labels]
    before, after = (sum(bool(re.match(r"(?i)[BI][-_]", label)) for label in each) for each in (labels, turned))
    return turned if after > before else labels


def _role_and_type(label: str) -> tuple[str, str]:
    try:
        return parse_tag(label)
    except InputError:  # a bare type, as in the IO scheme
        return "I", clean_label(label)
