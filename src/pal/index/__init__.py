"""The search engine over a project. It is a cache: deleting it loses nothing."""
