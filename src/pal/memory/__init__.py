"""What Pal remembers of what its user said."""
