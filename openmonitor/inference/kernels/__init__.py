"""The compiled parts of inference. Each is compiled when first called, apart from the engine."""
