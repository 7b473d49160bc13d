"""The nouns that every part shares: spans, tags, tokens, records and the schema."""
