"""Many recordings with one set of speakers: linking their voices, and finding one."""
