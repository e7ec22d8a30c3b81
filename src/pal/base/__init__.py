"""What every other package shares: settings, errors, text, files and the operating system."""
