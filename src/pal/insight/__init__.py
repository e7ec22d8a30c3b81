"""What can be known of a repository without a model."""
