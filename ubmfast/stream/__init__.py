"""One stream, from samples or frames to events."""
