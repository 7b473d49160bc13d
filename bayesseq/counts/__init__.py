"""Learning a tagger from counts of spans."""
