"""Text formats: turns out, references and transcripts in."""
