"""Words a second of each kind of training on one device, beside a plain `transformers` loop.

python -m tests.benchmarks.device [DEVICE [SECONDS]]

It needs no network and no data: the encoder has BERT-base's shape and random weights, and the text is invented. Each
row is the real training on 200,000 words, stopped after SECONDS (30), so the whole takes under eight minutes.
"""

import os
import sys
import tempfile
import time
from contextlib import nullcontext, suppress
from itertools import cycle, islice
from unittest import mock

import numpy as np
import torch
import transformers

import bayesseq
from bayesseq.support.devices import low_precision, pick_device
from bayesseq.taggers.encoder import Origin
from bayesseq.taggers.frozen import FrozenFeatures
from bayesseq.taggers.hub import quiet_transformers
from bayesseq.taggers.optimiser import Optimiser
from tests.benchmarks.common import header, row
from tests.helpers import GOLD, load
from tests.tiny_bert import save_tiny_bert

BASE = {"width": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072}
WARM_UP = 2


class TimeIsUp(Exception):
    pass


class Meter:
    """Counts the words of each step after the first few, until the time is up."""

    def __init__(self, device, seconds):
        self.device, self.seconds, self.steps, self.words, self.in_loss = device, seconds, 0, 0, 0.0

    def now(self):
        if self.device.type != "cpu":
            getattr(torch, self.device.type).synchronize()
        return time.perf_counter()

    def count(self, words):
        self.steps += 1
        if self.steps == WARM_UP:
            self.start, self.in_loss = self.now(), 0.0
        elif self.steps > WARM_UP:
            self.words += words
            if time.perf_counter() > self.start + self.seconds:
                raise TimeIsUp

    def run(self, work):
        with suppress(TimeIsUp):
            work(self)
        self.taken = self.now() - self.start
        return self


def invented(n_words):
    """Pairs of the sample's sentences, each with its gold tags and three sources' answers."""
    generator, sample = np.random.default_rng(0), load(GOLD)
    records = []
    while n_words > 0:
        golds = [sample[number] for number in generator.integers(len(sample), size=2)]
        tokens, tags = ([item for gold in golds for item in gold[key]] for key in ("tokens", "tags"))
        answers = {name: [tag if generator.random() < 0.9 else "O" for tag in tags] for name in "abc"}
        records.append({"tokens": tokens, "tags": tags, "annotations": answers})
        n_words -= len(tokens)
    return records


def plain_loop(folder, device, records):
    """As a tutorial has it: batches of 32 sentences, tokenised beforehand, in the same precision as bayesseq."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with quiet_transformers():
        model = transformers.AutoModelForTokenClassification.from_pretrained(folder, num_labels=7).to(device).train()
    adam, precision = torch.optim.AdamW(model.parameters(), 4e-5), low_precision(device)
    groups = [[record["tokens"] for record in records[start : start + 32]] for start in range(0, len(records), 32)]
    batches = [tokenizer(group, is_split_into_words=True, padding=True, return_tensors="pt") for group in groups]

    def work(meter):
        for group, batch in cycle(zip(groups, batches, strict=True)):
            inputs = {name: values.to(device) for name, values in batch.items()}
            with torch.autocast(device.type, precision) if precision else nullcontext():
                model(**inputs, labels=inputs["input_ids"] % 7).loss.backward()
            adam.step()
            adam.zero_grad()
            meter.count(sum(map(len, group)))

    return work


def encoding(folder, device, records, done):
    """Fills the cache, and adds to `done` the records that it reached."""
    features = FrozenFeatures(Origin(folder), device)
    size = 16 if device.type == "cpu" else 500

    def work(meter):
        for start in range(0, len(records), size):
            found = features([record["tokens"] for record in records[start : start + size]])
            done.extend(records[start : start + size])
            meter.count(sum(map(len, found)))

    return work


def training(function, records, **options):
    step = Optimiser.step

    def work(meter):
        def counted_step(optimiser, items, gradient, *targets):
            def timed_gradient(*arrays):
                start, result = time.perf_counter(), gradient(*arrays)
                meter.in_loss += time.perf_counter() - start
                return result

            step(optimiser, items, timed_gradient, *targets)
            meter.count(sum(map(len, items)))

        with mock.patch.object(Optimiser, "step", counted_step):
            function(records, **options)

    return work


def main(device="auto", seconds=30, n_words=200_000, shape=BASE):
    place, records, encoded = pick_device(device), invented(n_words), []
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, BAYESSEQ_CACHE=f"{scratch}/cache"):
        folder = save_tiny_bert(f"{scratch}/encoder", max_position_embeddings=512, **shape)
        name = torch.cuda.get_device_name(place) if place.type == "cuda" else place.type
        header(name, "words a second", "times the plain loop", "words a step", "time in the loss, on the CPU")
        rates = []

        def measure(title, work):
            meter = Meter(place, float(seconds)).run(work)
            rates.append(meter.words / meter.taken)
            a_step, share = meter.words / (meter.steps - WARM_UP), meter.in_loss / meter.taken
            row(title, f"{rates[-1]:,.0f}", rates[-1] / rates[0], f"{a_step:,.0f}", f"{share:.0%}" * (share > 0))

        measure("plain `transformers` loop", plain_loop(folder, place, records))
        measure("encoding", encoding(folder, place, records, encoded))
        # A slow device has encoded only some of the records, which then stand for all.
        repeated = list(enumerate(islice(cycle(encoded), len(records))))
        gold, crowd = (
            [{"id": number, "tokens": each["tokens"], key: each[key]} for number, each in repeated]
            for key in ("tags", "annotations")
        )
        counts, common = bayesseq.convert(gold, to="counts"), {"encoder": folder, "device": device}
        measure("fine-tuning", training(bayesseq.train, gold, fine_tune=True, **common))
        for title, tuned in (("VCS, frozen", False), ("VCS, fine-tuned", True)):
            measure(title, training(bayesseq.aggregate, crowd, tagger="transformer", fine_tune=tuned, **common))
        measure("counts, the likelihood", training(bayesseq.train_counts, counts, **common))
        for learner in ("policy", "q"):
            options = {"reward": "counts_op", "learner": learner, **common}
            measure(f"counts, `--learner {learner}`", training(bayesseq.train_counts, counts, **options))


if __name__ == "__main__":
    main(*sys.argv[1:])
