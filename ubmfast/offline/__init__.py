"""The offline pass: with a whole recording heard, decide again who speaks when."""
