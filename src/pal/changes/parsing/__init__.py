"""The checkers behind changes/syntax.py, one for each kind of file."""
