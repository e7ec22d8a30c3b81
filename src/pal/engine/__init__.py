"""The loop, the gate and the actions that front ends call. Nothing here prints or prompts."""
