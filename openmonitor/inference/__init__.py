"""What follows from a stream's sums when someone asks: posterior, plausibility and forecast."""
