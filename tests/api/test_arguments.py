"""What the functions make of arguments of other types than the usual ones."""

import inspect
from fractions import Fraction

import numpy as np
import pytest

import bayesseq
from bayesseq import BayesseqError, InputError, aggregate
from tests.helpers import COUNTS, CROWD, GOLD, load
from tests.test_released import READING

RECORDS, LABELS = load(CROWD)[:3], load(GOLD)[:3]
WRONG = [5, 2.5, "\0", b"x", ["PER"], [5], {"x": object()}, {5: 5}, object()]


def calls(encoder):
    """For each function, arguments with which it works quickly."""
    consensus, tagger = aggregate(RECORDS), bayesseq.train(LABELS, tagger="crf", epochs=1)
    return [
        (aggregate, {"inputs": RECORDS}),
        (aggregate, {"inputs": RECORDS, "model": "mv", "memory": "1MB"}),
        (bayesseq.evaluate, {"predictions": LABELS, "gold": LABELS, "resamples": 2}),
        (bayesseq.label, {"inputs": RECORDS, "sources": {"list": {"words": ["Oslo"], "type": "LOC"}}}),
        (bayesseq.inspect, {"inputs": RECORDS}),
        (bayesseq.convert, {"inputs": RECORDS, "to": "jsonl"}),
        (bayesseq.train, {"labels": LABELS, "tagger": "crf", "epochs": 1}),
        (bayesseq.predict, {"inputs": LABELS, "tagger": tagger}),
        (bayesseq.train_counts, {"counts": load(COUNTS)[:3], "encoder": encoder, "rounds": 1, "updates": 1}),
        (bayesseq.simulate, {"records": 2, "types": "A"}),
        (bayesseq.to_pyro, {"fit": consensus}),
        (bayesseq.posterior_checks, {"consensus": consensus, "draws": 1}),
        (bayesseq.load_tagger, {"folder": "none"}),
        (bayesseq.Model.load, {"folder": "none"}),
        (bayesseq.Priors, {}),
        (consensus.model.save, {"folder": "model"}),
        (tagger.save, {"folder": "tagger"}),
        *((each.write, {"path": "out"}) for each in (consensus, consensus.review, consensus.ratings)),
        (bayesseq.predict(LABELS, tagger).write, {"path": "out"}),
        (consensus.write_report, {"path": "out"}),
    ]


def test_a_wrong_argument_gives_a_result_or_a_clear_error(tmp_path, monkeypatch, tiny_encoder):
    monkeypatch.chdir(tmp_path)
    failures = []
    for function, arguments in calls(tiny_encoder):
        parameters = inspect.signature(function).parameters
        names = [name for name, each in parameters.items() if each.annotation != "bool" and name != "reading"]
        for name in [*names, *(READING if function is bayesseq.inspect else ())]:
            for value in WRONG:
                try:
                    function(**arguments | {name: value})
                except BayesseqError:
                    pass
                except Exception as error:
                    failures.append(f"{function.__name__}({name}={value!r}): {error!r}")
    assert failures == []


@pytest.mark.parametrize("wrong", [{"types": 5}, {"tolerance": "small"}, {"rename_labels": ["PER"]}, {"modle": "mv"}])
def test_it_is_named_and_still_a_type_error(wrong):
    with pytest.raises(TypeError, match=next(iter(wrong))) as caught:
        aggregate(RECORDS, **wrong)
    assert isinstance(caught.value, BayesseqError)


@pytest.mark.parametrize(
    "wrong", [{"seed": "a"}, {"model": 3}, {"encoding": 8}, {"gold": 3}, {"gold": b"x"}, {"load": []}]
)
def test_any_wrong_type_is_a_type_error(wrong):
    with pytest.raises(TypeError) as caught:
        aggregate(RECORDS, **wrong)
    assert isinstance(caught.value, bayesseq.UsageError)


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.array, Fraction])
def test_any_kind_of_number_is_a_number(kind, tmp_path):
    def run(kind):
        return aggregate(CROWD, threshold=kind(0.875), tolerance=kind(0.5), priors={"accuracy": kind(3.0)})

    consensus = run(kind)
    assert list(consensus) == list(run(float))
    consensus.model.save(tmp_path / "model")
    bayesseq.train(LABELS, tagger="crf", epochs=kind(1.0), seed=np.int32(1)).save(tmp_path / "tagger")


def test_a_data_frame_is_read_as_its_rows():
    pandas = pytest.importorskip("pandas")
    records = [*load(CROWD)[:30], {"id": "new", "text": "Ana left", "topic": "news"}]
    frame, expected = pandas.DataFrame(records), list(aggregate(records, gold=LABELS))
    for inputs in (frame, frame.set_index("id"), [frame[:9], frame[9:]], frame.convert_dtypes()):
        for memory in (None, "1MB"):
            found = aggregate(inputs, gold=pandas.DataFrame(LABELS), memory=memory)
            assert [r | {"spans": 0} for r in found] == [r | {"spans": 0} for r in expected]
    assert bayesseq.evaluate(pandas.DataFrame(LABELS), pandas.DataFrame(LABELS)).f1 == 1
    with pytest.raises(InputError, match='two columns are named "id"'):
        aggregate(frame.rename(columns={"topic": "id"}))
