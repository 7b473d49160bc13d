import importlib

import pytest

from bayesseq import inspect

TEXT = "Ana left Oslo"


@pytest.mark.parametrize("gold", [None, [{"id": 4, "text": f"{TEXT} 4", "spans": [[0, 3, "X"]]}]])
def test_records_are_counted_across_runs(monkeypatch, gold):
    monkeypatch.setattr(importlib.import_module("bayesseq.api.inspect"), "_RUN", 2)
    more = [{"spans": []}, {"doc": "a"}, {"doc": "a", "counts": {"X": 1}}, {"doc": "b", "spans": [[0, 3, "X"]]}, {}]
    records = [
        {"id": k, "text": f"{TEXT} {k}", "annotations": {"kim": [[0, 3, "X"]]}} | own for k, own in enumerate(more)
    ]
    found = inspect(records, gold=gold)
    assert (found.records, found.tokens, found.documents, found.labelled, found.counted) == (5, 20, 2, 2, 1)
    assert found.table["kim"].precision == (1 if gold else None)


@pytest.mark.parametrize(("own", "warns"), [({}, True), ({"spans": []}, False), ({"counts": {"X": 1}}, False)])
def test_input_without_any_labels_is_pointed_out(own, warns):
    assert ("no labels at all" in str(inspect([{"text": TEXT} | own]).warnings)) == warns
