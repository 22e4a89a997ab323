"""Measures the most that a live device can do, keeps it, and finds the slow one among like devices."""
