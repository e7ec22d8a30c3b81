"""The REST API, its keys, and the signed webhooks."""
