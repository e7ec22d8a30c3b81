"""An AI agent for code: the right context in the first request, and never a lost byte."""

__version__ = "0.1.0"
