"""Demos of locks and atomics: their sweeps, verification and statistics."""
