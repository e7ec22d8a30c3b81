"""A command, and where it is to run."""

from msgspec import Struct


class Command(Struct, frozen=True):
    text: str
    network: bool = False
    real_folder: bool = False  # Not isolated: it sees no staged edits, and what it writes is final.
