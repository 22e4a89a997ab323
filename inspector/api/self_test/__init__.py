"""Tries this installation on this machine's devices."""
