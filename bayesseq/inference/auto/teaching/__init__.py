"""What gold teaches `auto`: a correction that is learned from its mistakes. docs/gold.md has the method."""
