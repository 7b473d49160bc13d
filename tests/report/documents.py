"""Invented records for the page."""

SENTENCE = "On Monday Ana Okabe left for Oslo by train ."


def long_document(name="long", sentences=500, every=20):
    """It has ten tokens a sentence. In one sentence of `every`, mia leaves out the surname."""
    answers = {source: [] for source in ("kim", "lee", "mia")}
    for number in range(sentences):
        for source, spans in answers.items():
            base, is_cut = 10 * number, source == "mia" and number % every == every - 1
            spans += [[base + 2, base + 4 - is_cut, "PER"], [base + 6, base + 7, "LOC"]]
    return {"id": name, "tokens": SENTENCE.split() * sentences, "annotations": answers}


def short_record(name="short"):
    """Two give "New York", and mia "York City" as another type."""
    agreed = [[0, 3, "PER"], [9, 17, "LOC"]]
    answers = {"kim": agreed, "lee": agreed, "mia": [[0, 3, "PER"], [13, 22, "ORG"]]}
    return {"id": name, "text": f"Ana left New York City on day {name}", "annotations": answers}
