"""Staged edits: making, showing, applying and undoing them."""
