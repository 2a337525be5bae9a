"""Voiceprints, and putting names to them."""
