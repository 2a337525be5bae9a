"""Training the broadcast encoder. It needs torch, which nothing outside this package imports."""
