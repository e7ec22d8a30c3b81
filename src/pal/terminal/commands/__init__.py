"""Slash commands. `table` lists them all."""
