"""Ways to run the frozen encoder on a CPU: words a second, and the F1 of a tagger trained on the features.

python -m tests.benchmarks.encoding

The last two ways need onnx and onnxruntime, which bayesseq does not use.
"""

import os
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch

import bayesseq
from bayesseq.taggers import encoder, frozen, hub
from tests.benchmarks.common import data, header, row, strict_f1, timed
from tests.helpers import load

NAME = "google-bert/bert-base-cased"


def plain_batches(self, windows):
    return (windows[start : start + 32] for start in range(0, len(windows), 32))


def int8(made):
    return torch.ao.quantization.quantize_dynamic(made, {torch.nn.Linear}, torch.qint8, inplace=True)


class Upper(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return frozen._upper_layers(self.model(input_ids=ids, attention_mask=mask, output_hidden_states=True))


def on_onnx(made, folder, *, quantised):
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    path, ids, names = folder / "model.onnx", torch.ones((2, 8), dtype=torch.long), ["ids", "mask"]
    if not path.exists():
        axes = {name: {0: "window", 1: "piece"} for name in names}
        example = (ids, ids * (torch.arange(8) < 6))
        torch.onnx.export(Upper(made.model).eval(), example, path, input_names=names, dynamic_axes=axes, dynamo=False)
    if quantised:
        quantize_dynamic(path, path := folder / "int8.onnx", per_channel=True, op_types_to_quantize=["MatMul"])
    session = onnxruntime.InferenceSession(path)

    def forward(input_ids, attention_mask, **options):
        (mean,) = session.run(None, {"ids": input_ids.numpy(), "mask": attention_mask.numpy()})
        return SimpleNamespace(hidden_states=[None, torch.from_numpy(mean)])

    made.model.forward = forward
    return made


def main():
    warnings.simplefilter("ignore")
    train, dev = load(data("conll2003", "gold-train"))[::14], load(data("conll2003", "gold-dev"))[::5]
    sentences = list({tuple(record["tokens"]): None for record in train + dev})
    n_words, first = sum(map(len, sentences)), None
    header(f"{n_words:,} words", "words a second", "times plain", "strict F1")
    with tempfile.TemporaryDirectory() as scratch:
        ways = {
            "float32, batches of 32 in the given order": lambda made: made,
            "float32, batches by length": lambda made: made,
            "bfloat16, by length": lambda made: made.to(torch.bfloat16),
            "int8, by length": int8,
            "ONNX Runtime, float32, by length": lambda made: on_onnx(made, Path(scratch), quantised=False),
            "ONNX Runtime, int8, by length": lambda made: on_onnx(made, Path(scratch), quantised=True),
        }
        for number, (name, change) in enumerate(ways.items()):
            made = change(encoder.Encoder(*hub.load(NAME)).eval())
            with (
                mock.patch.dict(os.environ, BAYESSEQ_CACHE=f"{scratch}/cache-{number}"),
                mock.patch.object(frozen.FrozenFeatures, "encoder", made),
                mock.patch.object(encoder.Encoder, "batches", encoder.Encoder.batches if number else plain_batches),
            ):
                seconds = timed(frozen.FrozenFeatures(encoder.Origin(NAME), torch.device("cpu")), sentences)[0]
                tagger = bayesseq.train(train, encoder=NAME, device="cpu")
                first = first or seconds
                row(name, f"{n_words / seconds:,.0f}", first / seconds, strict_f1(bayesseq.predict(dev, tagger), dev))


if __name__ == "__main__":
    main()
