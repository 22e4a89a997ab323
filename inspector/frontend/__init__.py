"""Reads C: sources, options, the preprocessor, names, types, constants and launches."""
