"""The sources that `label` makes: word lists, patterns, functions, taggers and language models."""
