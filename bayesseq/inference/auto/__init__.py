"""All that is particular to the default model. docs/auto.md describes it."""
