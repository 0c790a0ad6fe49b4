"""Everything that touches the outside: sources, formats, sinks, River and Spark."""
