"""Unattended runs: agents, workflows, schedules, webhooks, and the workers that advance them."""
