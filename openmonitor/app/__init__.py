"""The commands: they wire sources, formats and sinks to a fleet."""
