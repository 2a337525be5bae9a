"""Audio, label and model files."""
