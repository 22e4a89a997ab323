"""Rebuilding files as one types in them. It has no Qt, so that any editor can be its face."""
