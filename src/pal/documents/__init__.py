"""Documents as Markdown: one converter for each format."""
