import numpy as np
import pytest

from bayesseq import Notes
from bayesseq.counts.data import count_data
from bayesseq.counts.health import faults
from bayesseq.formats.reading import read_records

CITIES, PEOPLE = [f"City{n}" for n in range(30)], [f"Person{n}" for n in range(10)]
RECORDS = [
    *({"tokens": ["we", "flew", "to", city], "counts": {"LOC": 1}} for city in CITIES * 3),
    *({"tokens": [person, "sang"], "counts": {"PER": 1}} for person in PEOPLE * 3),
    *({"tokens": ["we", "like", "to", "sing"], "counts": {}} for _ in range(80)),
]


class Marking:
    """Marks each word for which `rule` gives a tag's number."""

    tags = ("O", "B-LOC", "I-LOC", "B-PER", "I-PER")

    def __init__(self, rule):
        self.rule = rule

    def predict(self, sentences):
        return [np.eye(5)[[self.rule(word, words) for word in words]] for words in sentences]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (lambda word, words: (word in CITIES) + 3 * (word in PEOPLE), None),
        (lambda word, words: 0, "it finds 0 spans where 120 are counted"),
        (lambda word, words: 1, "it finds 740 spans"),
        (lambda word, words: int(word in CITIES), 'hardly ever finds "PER"'),
        (
            lambda word, words: (word == "to" and "flew" in words) + 3 * (word in PEOPLE),
            '75% of its spans, such as "to"',
        ),
    ],
)
def test_a_failure_is_seen_without_gold(rule, said):
    data = count_data(read_records(RECORDS, Notes()), Notes(), outside_runs=True, exact=True)
    assert [said in fault for fault in faults(Marking(rule), data)] == ([True] if said else [])


def test_a_sample_without_spans_or_counts_shows_no_failure(monkeypatch):
    monkeypatch.setattr("bayesseq.counts.health._MOST_TOKENS", 1)
    data = count_data(read_records([RECORDS[0], *RECORDS[-80:]], Notes()), Notes(), outside_runs=True, exact=True)
    assert not list(faults(Marking(lambda word, words: int(word in CITIES)), data))


def test_doubtful_counts_are_pointed_out_where_they_are_no_error():
    doubtful = [{"tokens": ["Oslo"], "counts": {"LOC": 3}}, {"tokens": ["Oslo"], "counts": {"loc": 1}}]
    count_data(read_records([*RECORDS, *doubtful], Notes()), notes := Notes(), outside_runs=True, exact=False)
    assert [(note.count, "no tagging can meet" in note.what) for note in notes.repairs] == [(1, True)]
    assert ['"LOC" and "loc"' in note.what for note in notes.warnings] == [True]
