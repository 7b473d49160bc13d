"""The gold behind the table for writing rules, which `label` and `inspect` share."""

from collections.abc import Sequence
from dataclasses import replace

from bayesseq.core.records import Record
from bayesseq.core.schema import warn_of_new_types
from bayesseq.formats.choices import Choices
from bayesseq.formats.copies import text_key
from bayesseq.formats.editing import labels_in
from bayesseq.formats.gold import onto_gold, read_labelled
from bayesseq.formats.join import Lines, partners
from bayesseq.formats.reading import Inputs
from bayesseq.metrics.by_source import by_source
from bayesseq.quality.rule_table import RuleTable
from bayesseq.support.notes import Notes


class GoldForRules:
    def __init__(self, gold: Inputs, notes: Notes, choices: Choices) -> None:
        self.records, self.notes, self.join = read_labelled(gold, notes, choices.for_gold()), notes, choices.join
        self._texts = set(map(text_key, self.records))

    def among(self, records: Sequence[Record]) -> list[Record]:
        """Those that have the text of a gold record."""
        return [record for record in records if text_key(record) in self._texts]

    def partners(self, records: Sequence[Record], join: str) -> list[Record | None]:
        """For each gold record, the one of `records` that it is about."""
        lines = partners(self.records, Lines.of(records), join) if records else [None] * len(self.records)
        return [None if line is None else records[line] for line in lines]

    def score(self, table: RuleTable, labelled: Sequence[Record | None], scopes: dict[str, set[str]]) -> None:
        """`labelled` has the sources' answers on each gold record."""
        pairs = [(gold, own) for gold, own in zip(self.records, labelled, strict=True) if own]
        table.score(by_source([(gold, onto_gold(gold, own, self.notes)) for gold, own in pairs], scopes))
        given = {span[2] for _, own in pairs for labels in own.annotations.values() for span in labels.spans}
        true = {label for gold in self.records for label in labels_in(replace(gold, annotations={}))}
        if given - true:
            warn_of_new_types(true, given, self.notes)
