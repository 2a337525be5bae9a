"""Adapters to other tools. `import ubmfast` loads none of them, and each needs only its own host."""
