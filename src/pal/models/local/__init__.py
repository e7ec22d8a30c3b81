"""Models on this machine: what it can run, and getting Ollama to run them."""
