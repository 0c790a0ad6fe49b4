"""Timings and scores beside the peers. `python -m benchmarks` runs the timings."""
