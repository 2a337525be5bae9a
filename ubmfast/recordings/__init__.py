"""Whole recordings: one, many, the second pass, and enrolling from them."""
