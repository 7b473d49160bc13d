import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesseq import aggregate
from bayesseq.core.spans import flatten
from bayesseq.core.tokens import tokenize
from tests.helpers import repairs, spans_of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ana's 3.5 km_h", "Ana|'|s|3|.|5|km_h"),
        ("Zoe\u0308 le\u0301ft\u00a0now", "Zoe\u0308|le\u0301ft|now"),
        ("हिन्दी भाषा।", "हिन्दी|भाषा|।"),
        ("東京へ行くiPhone12", "東|京|へ|行|く|iPhone12"),
        ("ที่นี่", "ที่|นี่"),
        ("서울에 갔다", "서울에|갔다"),
        ("می\u200cروم، عَلِيّ", "می\u200cروم|،|عَلِيّ"),
        ("hi👩\u200d🔧🇳🇴!", "hi|👩\u200d🔧|🇳🇴|!"),
        (" \r\n", ""),
    ],
)
def test_tokens_of_any_script(text, expected):
    assert "|".join(tokenize(text)[0]) == expected


@given(st.text())
def test_tokens_cover_all_but_white_space(text):
    tokens, starts, ends = tokenize(text)
    assert tokens == [text[start:end] for start, end in zip(starts, ends, strict=True)]
    assert "".join("".join(tokens).split()) == "".join(text.split())


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_is_split_alike_beside_other_scripts(text):
    assert tokenize(text + " é")[0][:-1] == tokenize(text)[0] == re.findall(r"\w+|[^\w\s]", text)


@given(st.text("ab \n東é\u0301🙂-", min_size=1, max_size=12), st.data())
def test_agreed_boundaries_come_out_exactly(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    end = data.draw(st.integers(start + 1, len(text)))
    (record,) = aggregate({"text": text, "annotations": {source: [[start, end, "X"]] for source in "ab"}})
    assert [span["text"] for span in record["spans"]] == ([text[start:end].strip()] if text[start:end].strip() else [])


def test_a_lone_boundary_inside_a_word_is_widened_and_counted():
    annotations = {"a": [[0, 6, "X"]], "b": [[0, 7, "X"]], "c": [[1, 6, "X"]]}
    consensus = aggregate({"text": "Bergen is wet", "annotations": annotations})
    assert consensus[0]["tokens"] == ["Bergen", "is", "wet"]
    assert repairs(consensus) == {"span trimmed of white space": 1, "span widened to whole words": 1}


def test_tags_and_offsets_meet_when_both_text_and_tokens_are_given():
    annotations = {"a": ["O", "B-LOC", None], "b": [[3, 11, "LOC"]]}
    (record,) = aggregate({"text": "in New-York!", "tokens": ["in", "New-York", "!"], "annotations": annotations})
    assert (record["tokens"], spans_of(record)) == (["in", "New-York", "!"], [(3, 11, "LOC")])


def test_overlaps_keep_the_longer_then_the_earlier_span():
    consensus = aggregate(
        {"tokens": list("abcdefg"), "annotations": {"k": [[1, 2, "A"], [0, 3, "B"], [5, 7, "A"], [4, 6, "B"]]}},
        flat=True,
    )
    assert spans_of(consensus[0]) == [(0, 3, "B"), (4, 6, "B")]
    assert list(repairs(consensus).values()) == [2]


@given(st.sets(st.tuples(st.integers(0, 12), st.integers(1, 6), st.sampled_from("AB"))))
def test_flatten_is_the_greedy_rule(raw):
    spans, kept = sorted((start, start + length, label) for start, length, label in raw), []
    for span in sorted(spans, key=lambda s: (s[0] - s[1], s[0], s[2])):
        if all(span[1] <= other[0] or other[1] <= span[0] for other in kept):
            kept.append(span)
    assert list(flatten(spans)) == sorted(kept)


def test_text_decomposed_after_labelling_is_pointed_out():
    record = {"text": unicodedata.normalize("NFD", "Zoë left Oslo"), "annotations": {"k": [[4, 8, "X"]]}}
    assert "composed" in str(aggregate(record).summary.warnings[0])


@given(st.text(st.characters(max_codepoint=127), max_size=60))
def test_ascii_is_split_as_the_published_figures_split_it(text):
    expected = [(match[0], *match.span()) for match in re.finditer(r"\w+|[^\w\s]", text)]
    assert list(zip(*tokenize(text), strict=True)) == expected


@given(st.text(st.characters() | st.sampled_from(" \n\u3000\u0301\u200d\u0600\ud800"), max_size=60))
def test_tokens_lie_at_their_offsets_and_cover_all_but_white_space(text):
    words, starts, ends = tokenize(text)
    assert [text[start:end] for start, end in zip(starts, ends, strict=True)] == words
    assert "".join(words) == "".join(text.split())
