"""INCEpTION's and WebAnno's projects, and UIMA CAS."""

import io
import json
import zipfile

import pytest

from bayesseq import InputError, aggregate, convert
from tests.formats.exports import EXPORTS, answers, save, xmi

ANA = [("Ana", "PER")]


def tsv(word="left", label="PER", layer="custom.Name|value", escaped=None):
    header, cells = (f"#T_SP={layer}\n", [label, "_"]) if layer else ("", ["", ""])
    rows = f"1-1\t0-3\tAna\t{cells[0]}\n1-2\t4-{4 + len(word)}\t{word}\t{cells[1]}\n"
    return f"#FORMAT=WebAnno TSV 3.3\n{header}\n\n#Text=Ana{escaped or ' ' + word}\n{rows}"


def listing(*states):
    return json.dumps({"annotation_documents": [dict(zip(("name", "user", "state"), s, strict=True)) for s in states]})


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize("is_listed", [True, False])
def test_random_numbers_after_users_names_do_not_make_new_sources(is_listed, read):
    users, numbers = (
        ["jo", "rater1", "rater2", *["rater12"] * is_listed],
        iter(range(2 * 10**18, 2**63, 7 * 10**17 + 1)),
    )
    files = {f"annotation/{d}.txt/{user:_<3}{next(numbers)}.tsv": tsv(d) for d in "ab" for user in users}
    states = [(f"{d}.txt", user, "FINISHED") for d in "ab" for user in users]
    files |= {"exportedproject77.json": listing(*states)} if is_listed else {}
    assert answers(read({"p.zip": zipped(files)})) == [dict.fromkeys(users, ANA)] * 2


def test_the_layer_is_chosen_once_and_a_document_may_lack_it(read):
    files = {"annotation/a.txt/kim.tsv": tsv("a"), "annotation/a.txt/lee.tsv": tsv("a")}
    files |= {"annotation/b.txt/kim.tsv": tsv("b", layer=None), "annotation/c.txt/kim.tsv": "#FORMAT=WebAnno TSV 3.3\n"}
    files |= {"annotation/b.txt/lee.tsv": tsv("b", "GO", "custom.Event|value")}
    with pytest.raises(InputError, match="--layer"):
        read(files, "p")
    assert answers(read(files, "p", layer="Name")) == [{"kim": ANA, "lee": ANA}, {"kim": [], "lee": []}]
    assert "1 x document without a text" in read.said


@pytest.mark.parametrize(
    ("word", "escaped", "text"), [("b", "\\fb", "Ana\fb"), ("D:\\new", " D:\\\\new", "Ana D:\\new")]
)
def test_the_text_is_escaped_and_a_token_may_not_be(word, escaped, text, read):
    assert read({"k/a.tsv": tsv(word, escaped=escaped)})[0]["text"] == text


def test_a_project_holds_an_archive_for_each_user(read):
    def packed(user, *marks):
        return zipped({"TypeSystem.xml": "<typeSystemDescription/>", f"{user}.xmi": xmi("Ana&#12;left", marks)})

    ana = (0, 3, 'type="PER" sure="true" link="7"')
    files = {
        f"annotation/a.txt/webanno{k}export.zip": packed(user, ana) for k, user in enumerate(("kim", "lee", "sam"))
    }
    files |= {"curation/a.txt/CURATION_USER.zip": packed("CURATION_USER", ana, (4, 8, 'type="X"'), (4, 8, ""))}
    files |= {
        "annotation/a.txt/x.zip": packed("INITIAL_CAS"),
        "exportedproject.json": listing(("a.txt", "sam", "IGNORE")),
    }
    (record,) = read({"p.zip": zipped(files)})
    assert answers([record]) == [{"kim": ANA, "lee": ANA}]
    assert [span["label"] for span in record["spans"]] == ["PER", "X"]


def test_cassis_reads_what_is_written_and_its_json_is_read(read, tmp_path):
    cassis = pytest.importorskip("cassis")
    aggregate(save(tmp_path / "p", EXPORTS["xmi"]), model="mv").write(tmp_path / "out", to="xmi")
    types = cassis.load_typesystem(tmp_path / "out" / "TypeSystem.xml")
    cas = cassis.load_cas_from_xmi(tmp_path / "out" / "d0.txt.xmi", types)
    expected = [("Ana Ré", "PER"), ("Oslo", "LOC")]
    assert [(each.get_covered_text(), each.kind) for each in cas.select("webanno.custom.Mention")] == expected
    assert 'begin="15" end="19" kind="LOC"' in cas.to_xmi()  # in UTF-16
    assert answers(read({"k/a.json": cas.to_json()})) == [{"k": expected}]

    convert([{"id": "a", "text": "Ana\0 left", "spans": [[0, 3, "PER"]]}], to="xmi", output=tmp_path / "new")
    cas = cassis.load_cas_from_xmi(tmp_path / "new" / "a.xmi", cassis.load_dkpro_core_typesystem())
    assert [each.value for each in cas.select("de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity")] == ["PER"]


@pytest.mark.parametrize("root", ["collection", "xmi:XMI"])
def test_xml_expands_no_entity_and_opens_no_other_file(root, read, tmp_path):
    secret = save(tmp_path, {"secret.txt": "hidden"}) / "secret.txt"
    for declared in (
        f'<!ENTITY a SYSTEM "{secret.as_uri()}">',
        '<!ENTITY a "many">',
        f'<!ENTITY % a SYSTEM "{secret}">%a;',
    ):
        with pytest.raises(InputError, match="never expanded"):
            read({"a.xml": f'<?xml version="1.0"?><!DOCTYPE {root} [{declared}]><{root} xmlns:xmi="x">&a;</{root}>'})
    with pytest.raises(InputError, match="nested more than 100"):
        read({"a.xml": f'<{root} xmlns:xmi="x">' + "<a>" * 10**4})


def test_users_who_are_numbers_stay_apart_and_people_in_folders_have_their_own_layers(read):
    users = [str(10**14 + k) for k in range(2)]
    assert answers(read({f"annotation/a.txt/{user}.tsv": tsv() for user in users}, "p")) == [dict.fromkeys(users, ANA)]
    files = {"kim/a.tsv": tsv(), "lee/a.tsv": tsv(layer="custom.Other|kind")}
    assert answers(read(files, "q")) == [{"kim": ANA, "lee": ANA}]


def test_a_relation_layer_before_the_spans_has_columns_too(read):
    content = tsv().replace("#T_SP", "#T_RL=custom.Link|kind|BT_custom.Name\n#T_SP").replace("Ana\t", "Ana\tobj\t1-2\t")
    assert answers(read({"k/a.tsv": content.replace("left\t", "left\t_\t_\t")})) == [{"k": ANA}]
