"""Threads, their blobs, leases and inboxes, in SQL."""
