"""The Numba source of the engine. Only the compiling process imports it: see `engine.native`."""
