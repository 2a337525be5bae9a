"""Mixtures and the encoder, what is computed with them, and their files."""
