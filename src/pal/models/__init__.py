"""Calling models: one module per wire protocol, and dialects for models without tool calling."""
