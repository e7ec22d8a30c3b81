"""What earlier agents did: the transcripts of Codex, Claude Code and Pi, and Pal's own plans."""
