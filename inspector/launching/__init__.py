"""Runs the user's own kernels."""
