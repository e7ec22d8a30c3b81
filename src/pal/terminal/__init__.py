"""The interactive session, and the words that it shares with the headless commands."""
