"""Tables with a row for each judgement of a token, for each span, or for each record with its counts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from bayesseq.core.records import Record
from bayesseq.core.tags import clean_label
from bayesseq.formats.batch import UNNAMED, Batch, Waiting
from bayesseq.formats.columns import Scheme, is_numbering, is_tag, picked, tag_columns
from bayesseq.formats.format import format_of
from bayesseq.formats.native import counts_on, tags_on
from bayesseq.formats.offsets import CODE_POINTS, Drawn, drawn
from bayesseq.formats.registry import FORMATS
from bayesseq.formats.tables import Row, Table, is_index
from bayesseq.formats.tools.table_rows import read_mentions, read_tagged, read_texts, tagged_columns, tokens_in
from bayesseq.formats.values import SCORES, plain_name, score_in, whole
from bayesseq.support.errors import InputError, UsageError, located, quote, quote_some
from bayesseq.support.notes import Notes

_HEADINGS = {
    "id": "id recordid record sentenceid sentid sentenceno sentencenumber taskid itemid item textid task",
    "doc": "doc docid document documentid",
    "text": "text sentence content",
    "token": "token word tokens form",
    "position": "position pos tokenid tokenindex tokenposition wordindex index idx",
    "source": "source worker annotator performer workerid annotatorid rater coder user userid model labeler labeller "
    "reviewer reviewername annotatorname workername username modelname",
    "label": "label tag type entitytype nertag ner",
    "start": "start startoffset begin startchar",
    "end": "end endoffset endchar",
    "covered": "covered span spantext entity mention entitytext",
    "count": "count",
    "outside_runs": "outsideruns oruns",
}
_NOT_COUNTED = ("", "na", "n/a", "nan", "null", "none", "-", "?")
_NUMBERED = re.compile(r"(.*\D)(\d{1,9})", re.DOTALL)


def _roles(header: Sequence[str], named: dict[str, str]) -> dict[str, int]:
    """The column of each role that has one."""
    columns = {plain_name(heading): number for number, heading in enumerate(header)}
    roles = {role: columns[plain_name(name)] for role, name in named.items() if plain_name(name) in columns}
    taken = set(roles.values())
    for role, headings in _HEADINGS.items():
        for heading in headings.split() if role not in roles else ():
            if columns.get(heading) not in (None, *taken):
                taken.add(roles.setdefault(role, columns[heading]))
                break
    return roles


def header_test(batch: Batch) -> Callable[[Sequence[str]], bool]:
    named = dict(batch.choices.columns)
    if unknown := sorted(named.keys() - {*_HEADINGS, "to_name"}):
        raise UsageError(f"--column has no role {quote(unknown[0])}. Choose from {', '.join(_HEADINGS)}.")
    of_tools = {plain_name(heading) for name in FORMATS for heading in format_of(name).headings}

    def is_header(cells: Sequence[str]) -> bool:
        roles = _roles(cells, named)
        if not of_tools.isdisjoint(map(plain_name, cells)) or {"source", "label"} <= roles.keys():
            return True
        if len(cells) == 1:
            return "text" in roles and batch.file.suffix in (".csv", ".tsv", ".xlsx")
        worded = "text" in roles or ("token" in roles and (len(roles) > 1 or cells[roles["token"]].lower() == "tokens"))
        bare = roles.keys() == {"token", "label"} and batch.file.suffix != ".xlsx"  # CoNLL with a header
        is_prose = any(len(cell.split()) > 5 for cell in cells) or any(map(is_tag, cells[1:2]))
        return (worded or {"id", "start", "end"} <= roles.keys()) and not bare and not (is_prose and len(roles) < 2)

    return is_header


def read(table: Table, batch: Batch) -> Iterator[Record]:
    named = dict(batch.choices.columns)
    missing = [name for name in named.values() if plain_name(name) not in map(plain_name, table.header)]
    if missing and not batch.choices.beside_input:
        raise InputError(f"it has no column {quote(missing[0])}, only {quote_some(table.header, 12)}.", table.name)
    roles, rows = _roles(table.header, named), list(table.rows)
    filled = [row for row in rows if row[1]]
    if batch.choices.is_raw and "text" in roles and not _has_labels(table, roles, filled, batch):
        return read_texts(table, {role: roles[role] for role in ("id", "doc", "text") if role in roles}, filled, batch)
    if "position" in roles.keys() - named.keys():  # "pos" is as often the part of speech
        cells = [row[roles["position"]].strip() for _, row in filled]
        if 2 * sum(is_numbering([cell]) for cell in cells) < len(cells):
            roles = _roles([name if k != roles["position"] else "" for k, name in enumerate(table.header)], named)
    if "id" not in roles and "doc" in roles:
        roles["id"] = roles.pop("doc")
    if "token" in roles and "text" in roles and "id" not in roles:  # "sentence" then numbers or repeats the sentence
        roles["id"] = roles.pop("text")
    others = [k for k, heading in enumerate(table.header) if k not in roles.values() and not is_index(heading)]
    if "start" in roles and "end" in roles and "label" in roles:
        return _Spans(table, roles, others, batch).read(filled)
    one_a_row = "token" in roles and plain_name(table.header[roles["token"]]) != "tokens"
    if one_a_row or ("position" in roles and "text" not in roles and "token" not in roles):
        return _Tokens(table, roles, others, batch).read(rows)
    if {"text", "covered", "label"} <= roles.keys() and "count" not in roles:
        return read_mentions(table, roles, filled, batch)
    if records := read_tagged(table, roles, filled, batch):
        return records
    if "text" in roles or "token" in roles:
        return _Counts(table, roles, others, batch).read(filled)
    raise InputError(
        f"it has the columns {quote_some(table.header, 8)}, and "
        "a table of tags needs columns for the record and for the token's position in it. Name them as in "
        "--column id=doc --column position=place, or name one column for both if its cells are like d7:2.",
        table.name,
    )


def _has_labels(table: Table, roles: dict[str, int], rows: list[Row], batch: Batch) -> bool:
    """Beside raw text, a column named "start" may hold dates, and one of small numbers may count stars."""
    if {"start", "end", "label"} <= roles.keys():
        ends = [(whole(row[roles["end"]].strip()), len(row[roles["text"]])) for _, row in rows]
        return any(end is not None and end <= size for end, size in ends)
    if "token" in roles and plain_name(table.header[roles["token"]]) != "tokens":
        return all(row[roles["token"]].strip() in row[roles["text"]] for _, row in rows[:1]) or bool(
            tag_columns({k: [row[k].strip() for _, row in rows] for k in range(len(table.header))})
        )
    return (
        {"covered", "label"} <= roles.keys()
        or "outside_runs" in roles
        or bool(tagged_columns(table, roles["text"], rows))
    )


@dataclass
class _Reader:
    table: Table
    roles: dict[str, int]
    others: list[int]
    batch: Batch
    records: dict[tuple[str, ...], Record] = field(default_factory=dict)

    def cell(self, cells: list[str], role: str) -> str:
        return cells[self.roles[role]].strip() if role in self.roles else ""

    def source(self, row: Row) -> str:
        name = clean_label(self.cell(row[1], "source"))
        if "source" in self.roles and not name:
            raise InputError("the row names no source. Fill that cell in.", self.table.where(row[0]))
        return name or UNNAMED

    def record(self, row: Row, key: str, keep: Sequence[int] = ()) -> Record:
        """The record of this row. `key` tells it apart where the table has no ids."""
        line, cells = row
        name, doc = self.cell(cells, "id"), self.cell(cells, "doc")
        if "id" in self.roles and not name:
            raise InputError("the row has no id. Fill that cell in.", self.table.where(line))
        if (doc, name or key) not in self.records:
            fields = {self.table.header[k].strip(): cells[k] for k in keep if cells[k]} | ({"doc": doc} if doc else {})
            self.records[doc, name or key] = self.batch.record(name, self.table.where(line), fields=fields)
        record = self.records[doc, name or key]
        for k in keep if "source" not in self.roles else ():
            heading = self.table.header[k].strip()
            if cells[k] and record.fields.get(heading, cells[k]) != cells[k] and plain_name(heading) not in SCORES:
                self.batch.notes.warn(
                    f"all rows count as one source's; if a column such as {quote(heading)} says whose each is, "
                    "name it with --column source=HEADING"
                )
                break
        if text := cells[self.roles["text"]] if "text" in self.roles else "":
            if record.text not in (None, text):
                raise InputError(f"record {quote(name)} has other text than at {record.where}.", self.table.where(line))
            record.text = text
        return record


class _Spans(_Reader):
    """A row for each span. One without a start, an end and a label says that the source found nothing."""

    def read(self, rows: list[Row]) -> Iterator[Record]:
        if "text" in self.roles and "covered" not in self.roles and self._text_is_covered(rows):
            self.roles["covered"] = self.roles.pop("text")
        answers: dict[Record, dict[str, list[Drawn]]] = defaultdict(dict)
        scores = {name: k for k in self.others if (name := plain_name(self.table.header[k])) in SCORES}
        for line, cells in rows:
            record = self.record((line, cells), self.cell(cells, "text"), self.others)
            spans = answers[record].setdefault(self.source((line, cells)), [])
            start, end, label = (self.cell(cells, role) for role in ("start", "end", "label"))
            if (start or end or label) and label != "O":
                with located(where := self.table.where(line)):
                    score = score_in({name: cells[k] for name, k in scores.items()}, self.batch.notes, where)
                    spans.append(drawn(start, end, label, self.cell(cells, "covered"))._replace(score=score))
        placer = self.batch.placer(CODE_POINTS)
        placer.learn((r.text, spans) for r, given in answers.items() if r.text for spans in given.values())

        def place(record: Record) -> None:
            record.text = " ".join(record.words()) if record.text is None else record.text
            for source, spans in answers[record].items():
                record.annotations[source] = placer.labels(record.text, spans, record.where)

        for record in answers:
            if record.text is None:
                self.batch.waiting.append(Waiting(record, place))
            else:
                yield Waiting(record, place).placed()

    def _text_is_covered(self, rows: list[Row]) -> bool:
        edges = [(whole(self.cell(c, "start")), whole(self.cell(c, "end")), c[self.roles["text"]]) for _, c in rows]
        sized = [len(text) == end - start for start, end, text in edges if start and end]
        return bool(sized) and all(sized)


class _Tokens(_Reader):
    """A row for each token and source, or for each token with a column for each source. No row is no judgement."""

    def read(self, rows: list[Row]) -> Iterator[Record]:
        filled = [cells for _, cells in rows if cells]
        others = () if "source" in self.roles else self.others
        cells_of = {k: [cells[k].strip() for cells in filled] for k in (*others, self.roles.get("label", 0))}
        wide, label = tag_columns({k: cells_of[k] for k in others}), self.roles.get("label")
        # Beside a column of entity tags, one named "tag" may hold parts of speech.
        is_other = label is not None and wide and "label" not in self.batch.choices.columns
        if label is not None and not (is_other and label not in tag_columns({k: cells_of[k] for k in (*wide, label)})):
            wide = sorted([*wide, label])
        columns = {k: clean_label(self.table.header[k]) if len(wide) > 1 or k != label else UNNAMED for k in wide}
        if not columns:
            raise InputError("no column holds tags. Name it as in --column label=tag.", self.table.name)
        columns = {k: columns[k] for k in picked(columns, self.batch)}
        self.batch.columns, schemes = list(columns.values()), {k: Scheme(cells_of[k]) for k in columns}
        for scheme in schemes.values():
            scheme.explain(self.batch.notes)
        bare = any(scheme.is_bare for scheme in schemes.values())
        words: dict[Record, dict[int, str]] = defaultdict(dict)
        tags: dict[Record, dict[str, dict[int, str]]] = defaultdict(lambda: defaultdict(dict))
        sentence, previous = 0, ""
        for line, cells in rows:
            if not cells:
                sentence += 1
                continue
            where, position = self.table.where(line), self._position(cells, line)
            if "id" in self.roles:  # an id is often written on its sentence's first row alone
                previous = cells[self.roles["id"]] = self.cell(cells, "id") or previous
            record = self.record((line, cells), str(sentence))
            for k, name in columns.items():
                given = tags[record][self.source((line, cells)) if "source" in self.roles else name]
                place, tag = len(given) if position is None else position, schemes[k].tag(cells[k].strip()) or ""
                if place in given and given[place] != tag:
                    raise InputError(
                        "the same source gave this token another tag in an earlier row. Remove one.", where
                    )
                self.batch.notes.repair("repeated row counted once", where, place in given)
                given[place] = tag
            word = self.cell(cells, "token")
            if words[record].setdefault(place, word) != word:
                raise InputError(
                    f"the token is {quote(word)} here and {quote(words[record][place])} in an earlier row. "
                    "Give each row its position, as in --column position=place.",
                    where,
                )
        if len(words) > 1 and not any(t in ("O", "o") for r in tags.values() for s in r.values() for t in s.values()):
            self.batch.notes.warn("no row says O, so no token outside the spans counts as judged", self.table.name)
        lowest = min((min(places) for places in words.values()), default=0)
        for record, by_place in words.items():
            yield from self._finished(record, by_place, tags[record], min(lowest, 1), bare)

    def _position(self, cells: list[str], line: int) -> int | None:
        if "position" not in self.roles:
            return None
        given = self.cell(cells, "position")
        if self.roles["position"] == self.roles.get("id") and (match := _NUMBERED.fullmatch(given)):
            cells[self.roles["id"]], given = match[1].rstrip(":_-/.# ") or match[1], match[2]
        if (position := whole(given)) is None or position < 0:
            raise InputError(f"the position is {quote(given)}. Write a whole number.", self.table.where(line))
        return position

    def _finished(
        self, record: Record, words: dict[int, str], tags: dict[str, dict[int, str]], first: int, bare: bool
    ) -> Iterator[Record]:
        def place(record: Record) -> None:
            alone = "token" in self.roles or record.tokens is stand_in
            places = sorted(words) if alone else range(first, first + len(record.words()))
            if not alone and max(words) > max(places, default=-1):
                raise InputError(f"position {max(words)} is past the record's {len(places):,} tokens.")
            for source, given in tags.items():
                if any(given.values()):
                    row = [given.get(k) or None for k in places]
                    record.annotations[source] = tags_on(row, record, Notes() if bare else self.batch.notes)

        stand_in = ["_"] * len(words)
        if "token" not in self.roles:
            self.batch.waiting.append(Waiting(record, place, stand_in))
            return
        record.text, record.tokens = None, [words[k] or "_" for k in sorted(words)]
        yield Waiting(record, place).placed()


class _Counts(_Reader):
    """A row for each record, or record and source, with a column of counts for each type. It may have none."""

    def read(self, rows: list[Row]) -> Iterator[Record]:
        dropped = self.batch.choices.drop_labels
        types = [
            k for k in self.others if self._is_counts(k, rows) and clean_label(self.table.header[k]) not in dropped
        ]
        is_long = "count" in self.roles and "label" in self.roles
        if not is_long:
            self.others += [self.roles.pop(role) for role in ("label", "count", "position") if role in self.roles]
        if not (types or is_long) and "source" in self.roles:
            self.others.append(self.roles.pop("source"))
        counts: dict[Record, dict[str, dict]] = defaultdict(dict)
        for line, cells in rows:
            words = self.cell(cells, "text") or self.cell(cells, "token")
            key = words if is_long or "source" in self.roles else str(line)
            record = self.record((line, cells), key, [k for k in self.others if k not in types])
            if "text" not in self.roles:
                record.tokens = tokens_in(words, record.where)
            elif record.text is None:
                raise InputError("the row has no text. Fill it in, or remove the row.", self.table.where(line))
            if types or is_long:
                own = counts[record].setdefault(self.source((line, cells)), {"counts": {}})
                in_a_row = {self.cell(cells, "label"): self.cell(cells, "count")}
                given = in_a_row if is_long else {self.table.header[k]: cells[k] for k in types}
                for label, count in given.items():
                    if label and own["counts"].setdefault(label, _counted(count)) != _counted(count):
                        raise InputError("an earlier row has other counts for this record.", self.table.where(line))
                own["outside_runs"] = _counted(self.cell(cells, "outside_runs")) or own.get("outside_runs")
        blank = sum(n is None for given in counts.values() for own in given.values() for n in own["counts"].values())
        self.batch.notes.repair("blank count read as not counted (write 0 for none)", self.table.name, blank)
        for record in self.records.values():
            for source, given in counts[record].items():
                try:
                    found = counts_on(given, record)
                except InputError as error:
                    remedy = "If a column holds no counts, leave it out with --drop-label."
                    raise InputError(f"{error.message} {remedy}", record.where) from None
                if source == UNNAMED:
                    record.counts = found
                else:
                    record.source_counts[source] = found
            yield record

    def _is_counts(self, column: int, rows: list[Row]) -> bool:
        """Most cells are small numbers. A stray word among them is then an error, and a year is no count."""
        cells = [cell for _, row in rows if (cell := _counted(row[column])) is not None]
        return 2 * sum(whole(cell) is not None and len(cell.removesuffix(".0")) < 4 for cell in cells) > len(cells)


def _counted(cell: str) -> str | None:
    """A cell's count, without the decimals that a spreadsheet adds."""
    return None if cell.strip().lower() in _NOT_COUNTED else re.sub(r"[.,]0{1,2}$", "", cell.strip())
