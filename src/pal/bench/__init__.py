"""Pal beside a plain chat, on a real model."""
