"""What goes to the model: the prefix, each message's excerpts, and the cap on tool output."""
