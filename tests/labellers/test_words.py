import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesseq
from bayesseq import InputError
from bayesseq.core.tokens import spaced_tokens, tokenize


def marked(text, words, **keys):
    (record,) = bayesseq.label([{"text": text}], {"list": {"words": words, "type": "X"} | keys})
    return [text[start:end] for start, end, _ in record["annotations"]["list"]]


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("New York City, York", ["York", "New York", "New York City"], ["New York City", "York"]),
        ("New Yorker", ["New", "New York"], ["New"]),
        ("Osloite in Oslo_2 and Oslo's", ["Oslo"], ["Oslo"]),
        ("New\r\n  York or New\u00a0York", ["New York"], ["New\r\n  York", "New\u00a0York"]),
        ("C++ at AT&T in the U.S.", ["C++", "AT&T", "U.S.", "C"], ["C++", "AT&T", "U.S."]),
        ("我住在北京市。", ["北京", "北京市"], ["北京市"]),
        ("ไปกรุงเทพวันนี้", ["กรุงเทพ"], ["กรุงเทพ"]),
        ("भारतीय भारत", ["भारत"], ["भारत"]),
        ("في القاهرة", ["القاهرة"], ["القاهرة"]),
        ("Zu\u0308rich, Zürich, Zurich, Zu", ["Zürich", "Zu"], ["Zu\u0308rich", "Zürich", "Zu"]),
        ("👩‍💻 O’Brien \ud800", ["O'Brien", "👩"], ["O’Brien"]),
        ("New\n\nYork, St. Lou\u00adis", ["New York", "\u200bSt. Louis\u200e"], ["St. Lou\u00adis"]),
        ("oslo OSLO", ["Oslo"], []),
    ],
)
def test_the_longest_match_on_word_boundaries(text, words, expected):
    assert marked(text, words) == expected


def test_offsets_stay_right_where_folding_changes_a_length():
    text = "Große ﬁne İSTANBUL STRASSE Straße ΟΔΟΣ DİYARBAKIR oslo"
    found = marked(text, ["istanbul", "Straße", "οδος", "Diyarbakır", "OSLO", "fine", "Gros"], ignore_case=True)
    assert found == text.split()[1:]


def plainly(text, phrases):
    def keys(string):
        return [unicodedata.normalize("NFD", word.casefold()) for word in tokenize(string)[0]]

    words, (_, starts, ends), wanted, at = keys(text), tokenize(text), list(map(keys, phrases)), 0
    while at < len(words):
        size = max((len(own) for own in wanted if words[at : at + len(own)] == own), default=0)
        if size:
            yield [starts[at], ends[at + size - 1], "X"]
        at += size or 1


PIECES = st.sampled_from(["a", "A", "ß", "ss", " ", " ", "\t", "-", "北", "é", "e\u0301"])


@settings(max_examples=150)
@given(
    st.lists(st.lists(PIECES, max_size=14).map("".join), min_size=1, max_size=4),
    st.lists(st.lists(PIECES, min_size=1, max_size=3).map("".join).filter(str.strip), min_size=1, max_size=8),
)
def test_it_finds_what_trying_every_phrase_at_every_word_finds(texts, phrases):
    result = bayesseq.label(
        [{"text": t} for t in texts], {"list": {"words": phrases, "type": "X", "ignore_case": True}}
    )
    assert [record["annotations"]["list"] for record in result] == [list(plainly(text, phrases)) for text in texts]


def check_both_tokenisers(text):
    (spaced, *edges), (words, *expected) = spaced_tokens(text), tokenize(text)
    assert spaced == "".join(f" {word}" for word in words)
    assert [each.tolist() for each in edges] == [each.tolist() for each in expected]


@given(st.text() | st.text("a1_ .\n\0北ไำ🇳👩\u200d\u0301\u0600\u0d4e\u1100\u1161\ufe0f\u00ad"))
def test_the_quick_tokeniser_is_the_tokeniser(text):
    check_both_tokenisers(text)


def test_the_quick_tokeniser_knows_characters_from_all_of_unicode():
    for code in [*range(0, 0x3100, 5), *range(0x3100, sys.maxunicode, 997)]:
        check_both_tokenisers("a{0}{0}.{0}北 {0}a".format(chr(code)))


def test_a_records_own_tokens_are_its_words():
    records = [{"tokens": ["New", "York-based", "AT", "&", "T", "San Jose"]}, {"text": "a-b", "tokens": ["a-b"]}]
    result = bayesseq.label(records, {"list": {"words": ["New", "New York", "AT&T", "San Jose", "a"], "type": "X"}})
    assert [record["annotations"]["list"] for record in result] == [[[0, 1, "X"], [2, 5, "X"], [5, 6, "X"]], []]
    assert "text" not in result[0]


TEXT = "Ana left Washington, D.C. for Zürich; a name, a type"
TYPED = [[0, 3, "PER"], [9, 25, "LOC"], [30, 36, "LOC"]]
TABLE = 'Ana,PER\n"Washington, D.C.",LOC\nZürich,LOC\n'


def from_file(path, content, **keys):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return bayesseq.label([{"text": TEXT}], {"list": {"words": path} | keys})[0]["annotations"]["list"]


@pytest.mark.parametrize("name", ["list.csv", "list.txt"])
@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        f"\ufeffPhrase,Type\n{TABLE}\n,\n".replace("\n", "\r\n"),
        f"Our names\n\nterm,label\n{TABLE}",
        f"Our names,\n{TABLE}",
        "Ana\tPER\nWashington, D.C.\tLOC\nZürich\tLOC".encode("utf-16"),
        "Ana; PER\nWashington, D.C.; LOC\nZürich; LOC".encode("cp1252"),
        ',type,name,size\n0,PER,Ana,1\n1,LOC,"Washington, D.C.",2\n2,LOC,Zürich,3\n',
        f"Names, by size\nphrase,type\n{TABLE}",
        f"{TABLE}Word,PRODUCT\nBo,PER",
        f"Word,PRODUCT\n{TABLE}",
        'term,type\nAna,PER\nterm,type\n"Washington, D.C.",LOC\nZürich,LOC',
        'name,type,aliases\nAna,PER,a|b\n"Washington, D.C.",LOC,c|d\nZürich,LOC,e|f',
        f"Begriff,Art\n{TABLE}",
        f"Word,LOC\n{TABLE}",
        '1,Ana,PER\n2,"Washington, D.C.",LOC\n3,Zürich,LOC\n',
        "label|string\nPER|Ana\nLOC|Washington, D.C.\nLOC|Zürich",
    ],
)
def test_a_table_as_people_save_it(tmp_path, name, content):
    assert from_file(tmp_path / name, content) == TYPED


@pytest.mark.parametrize(
    ("name", "content", "keys"),
    [
        ("list.txt", "\ufeff Washington, D.C. \r\n\r\nZürich\r\n", {}),
        ("list", "Washington, D.C.\rZürich", {}),
        ("list.txt", "Washington, D.C.\t12\nZürich\t7", {}),
        ("list.csv", 'name\n"Washington, D.C."\nZürich', {}),
        ("list.txt", '• "Washington, D.C.",\n- Zürich;', {}),
        ("list.txt", 'phrase,type\n"Washington, D.C.",city\nZürich,city', {}),
        ("list.csv", ',name\n0,"Washington, D.C."\n1,Zürich', {}),
        ("list.csv", 'Rank,Ana\n1,"Washington, D.C."\n2,Zürich', {}),
        ("list.csv", "Ana;Washington, D.C.\nleft;Zürich", {"column": 2}),
        ("list.csv", 'label\n"Washington, D.C."\nZürich', {}),
        ("list.txt", "Washington, D.C.\tLOC\nLima\tLOC\nZürich", {}),
        ("list.csv", "Towns\nid;town;type\n1;Washington, D.C.;city\n2;Zürich;city", {"column": "Town"}),
    ],
)
def test_a_list_of_one_type_as_people_save_it(tmp_path, name, content, keys):
    assert from_file(tmp_path / name, content, type="LOC", **keys) == TYPED[1:]


def test_a_workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in (["Word", "Type"], ["Ana", "PER"], [], ["Washington, D.C.", "LOC"], ["Zürich", "LOC"]):
        book.active.append(row)
    book.save(path := tmp_path / "list.xlsx")
    assert from_file(path, path.read_bytes()) == TYPED


@pytest.mark.parametrize(
    "words",
    [
        {"Ana": "PER", "Washington, D.C.": "LOC", "Zürich": "LOC"},
        {"PER": ["Ana"], "LOC": {"Washington, D.C.", "Zürich"}},
        [("Ana", "PER"), ["Washington, D.C.", "LOC"], ("Zürich", "LOC"), ("Zürich", "ORG")],
    ],
)
def test_phrases_with_their_types_in_place(words):
    assert bayesseq.label([{"text": TEXT}], {"list": {"words": words}})[0]["annotations"]["list"] == TYPED


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("list.txt", "Oslo\nLima\n", "no type"),
        ("list.txt", "\n\n", "no phrases"),
        ("list.csv", "Oslo,LOC\nLima\nQuito,LOC", 'line 2: "Lima" has no type'),
        ("list.csv", "Oslo,LOC\nWashington, D.C.,LOC\nQuito,LOC", "line 2: the row has too many cells"),
        ("list.csv", "Norway,Oslo,LOC\nPeru,Lima,LOC", "several columns"),
        ("list.csv", "LOC,PER\nOslo,Ana\nLima,Bo", "several columns"),
        ("list.csv", "name,country\nOslo,Norway\nBergen,Norway", "no column holds types"),
        ("list.csv", "LOC,Oslo\nLOC,Lima\nLOC,Quito\nPER,Ana", "several columns"),
        ("list.json", '{"LOC": ["Oslo"]}', "no word list"),
    ],
)
def test_a_list_that_is_unclear_is_refused(tmp_path, name, content, said):
    with pytest.raises(InputError, match=said):
        from_file(tmp_path / name, content)


@pytest.mark.parametrize(
    "content", ["Country,Capital\nNorway,Oslo", "id,label\nQ1,Oslo", "Oslo,\nParis,France\nLima,Peru"]
)
def test_a_list_of_one_type_with_two_columns_of_words_is_refused(tmp_path, content):
    with pytest.raises(InputError, match="several columns"):
        from_file(tmp_path / "list.csv", content, type="LOC")


def test_the_runs_encoding_covers_its_lists(tmp_path):
    (path := tmp_path / "list.txt").write_bytes("Москва".encode("cp1251"))
    result = bayesseq.label([{"text": "Москва"}], {"list": {"words": path, "type": "LOC"}}, encoding="cp1251")
    assert result[0]["annotations"] == {"list": [[0, 6, "LOC"]]}


@pytest.mark.parametrize("keys", [{}, {"type": "DATE"}])
def test_phrases_may_be_numbers(tmp_path, keys):
    (path := tmp_path / "list.csv").write_text("1999,DATE\n2001,DATE")
    assert bayesseq.label(["In 1999"], {"s": {"words": path} | keys})[0]["annotations"]["s"] == [[3, 7, "DATE"]]
