"""Getting samples in: arrays, files, pipes and feeds."""
