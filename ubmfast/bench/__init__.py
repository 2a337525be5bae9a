"""What `ubmfast bench` measures. It needs only numpy, and no data."""
