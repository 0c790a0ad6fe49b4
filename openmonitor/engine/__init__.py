"""Compiled steps over fixed-size records. Nothing here reads a clock or does I/O."""
