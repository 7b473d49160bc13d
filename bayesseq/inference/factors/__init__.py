"""The kinds of evidence about the hidden tags, one a file. `base.py` says what each must supply."""
