"""A Hugging Face token-classification model as a tagger that predicts and does not learn."""

import numpy as np
import torch

from bayesseq.core.arrays import Floats, offsets_of
from bayesseq.core.tags import any_legal, clean_label, parse_tag, tag_names
from bayesseq.support import progress
from bayesseq.support.devices import low_precision, pick_device
from bayesseq.support.errors import InputError
from bayesseq.taggers import hub
from bayesseq.taggers.encoder import Encoder
from bayesseq.taggers.protocol import ChainTagger, Sentences, safe_log

_AS_BEGIN = 1e-3
"""The share of an I's probability that may open a span, so that IOB1 and IO models can be read."""


class PretrainedTagger(ChainTagger):
    """Each word takes the prediction for its first piece. Any tag scheme becomes IOB2."""

    kind = "token-classification"

    def __init__(self, name: str, *, device: str = "auto") -> None:
        place = pick_device(device)
        tokenizer, model = hub.load(name, classifier=True)
        self.encoder = Encoder(tokenizer, model).to(place, low_precision(place) or torch.float32).eval()
        labels = [_role_and_type(model.config.id2label[number]) for number in range(model.config.num_labels)]
        self.tags = tag_names(sorted({label for role, label in labels if role != "O"}))
        self.meaning = np.zeros((len(labels), len(self.tags)))
        """[the model's label, tag]"""
        for row, (role, label) in zip(self.meaning, labels, strict=True):
            begin = 0 if role == "O" else self.tags.index(f"B-{label}")
            if role in "OBS":
                row[begin] = 1
            else:
                row[begin : begin + 2] = _AS_BEGIN if ("B", label) in labels else 0.3, 1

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


def _role_and_type(label: str) -> tuple[str, str]:
    try:
        return parse_tag(label)
    except InputError:  # a bare type, as in the IO scheme
        return "I", clean_label(label)
