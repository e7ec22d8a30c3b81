"""Running commands: isolated and on top of staged files where bubblewrap allows it, and always within limits."""
