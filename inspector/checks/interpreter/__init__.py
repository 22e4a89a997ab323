"""Reads a kernel as one of its threads would run it, through its calls, and records a trace."""
