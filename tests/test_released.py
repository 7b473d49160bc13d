"""A program written against a release keeps working. fixtures/released.json lists what was released."""

import json

import pytest

import bayesseq
from bayesseq import aggregate, inspect
from tests import surface
from tests.helpers import CROWD, FIXTURES

RELEASED = json.loads((FIXTURES / "released.json").read_text(encoding="utf-8"))
READING = {
    "from_": "jsonl",
    "gold_from": "jsonl",
    "gold_source": "kim",
    "join": "id",
    "layer": "ner",
    "columns": {"text": "sentence"},
    "tag_names": "O,B-PER",
    "offsets": "utf-16",
    "empty": "unread",
    "strings": "in-order",
    "rename_labels": {"PER": "who"},
    "drop_labels": ["ORG"],
    "rename_sources": {"cutter": "kim"},
    "drop_sources": "careful-1",
}


def test_every_name_is_there_and_takes_the_same_calls():
    found = surface.names()
    for name, parameters in RELEASED.items():
        if " " in name:
            continue
        assert name in found
        if parameters is not None:
            positional = [each for each in parameters if each[1] == "POSITIONAL_OR_KEYWORD"]
            assert found[name][: len(positional)] == positional, name
            assert all(each in found[name] for each in parameters), name
            assert all(each in parameters for each in found[name] if each[2] == "required"), name


def test_every_flag_is_there_and_means_the_same():
    found, released = surface.flags(), {name: value for name, value in RELEASED.items() if " " in name}
    assert {name: found.get(name) for name in released} == released
    commands = {name.split()[0] for name in released}
    assert not [name for name in found.keys() - released.keys() if found[name][2] and name.split()[0] in commands]


def test_the_keywords_for_reading_are_taken():
    assert set(inspect(CROWD, **READING).labels) == {"who", "LOC"}


@pytest.mark.parametrize(
    ("owner", "names"),
    [
        (lambda consensus: consensus, "model notes tuning layers input_files corpus decoder labelling inputs nested"),
        (lambda consensus: consensus.model, "settings schema vocabulary learned history agreement sizes layers"),
        (lambda consensus: consensus.review, "consensus expected_errors order"),
    ],
)
def test_results_keep_their_attributes(owner, names):
    value = owner(aggregate(CROWD))
    assert [name for name in names.split() if not hasattr(value, name)] == []


def test_a_models_methods_still_take_a_layout():
    consensus = bayesseq.aggregate(CROWD)
    model, layout = consensus.model, consensus.decoder.layout
    assert model.decoder(layout).path().tolist() == consensus.decoder.path().tolist()
    assert model.assemble(layout).tables().keys() == model.assemble(consensus.decoder.data).tables().keys()
