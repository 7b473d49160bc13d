"""Label a file of lines with skweak's gazetteer. It prints the seconds of the gazetteer alone.

word_lists.py runs this in skweak's own environment: python peer_gazetteer.py TEXTS PHRASES OUTPUT [spaced]
With `spaced`, the tokens are what lies between spaces, in place of spaCy's.
"""

import json
import sys
import time

import spacy
from skweak.gazetteers import GazetteerAnnotator, Trie
from spacy.tokens import Doc

texts, phrases, target, *spaced = sys.argv[1:]
nlp = spacy.blank("en")
split = (lambda line: Doc(nlp.vocab, line.split())) if spaced else nlp.tokenizer
with open(phrases, encoding="utf-8") as stream:
    trie = Trie([[token.text for token in split(line.strip())] for line in stream])
annotator, seconds = GazetteerAnnotator("list", {"TERM": trie}, additional_checks=False), 0.0
with open(texts, encoding="utf-8") as stream, open(target, "w") as output:
    for line in stream:
        doc = split(line.rstrip("\n"))
        doc[0].is_sent_start = True
        for token in doc[1:2]:  # a line is one sentence, and skweak wants that said
            token.is_sent_start = False
        start = time.perf_counter()
        annotator(doc)
        seconds += time.perf_counter() - start
        spans = [[span.start_char, span.end_char, span.label_] for span in doc.spans["list"]]
        print(json.dumps({"text": doc.text, "annotations": {"list": spans}}), file=output)
print(seconds)
