"""Turns what the engine recorded into findings, in the terms of the user's source."""
