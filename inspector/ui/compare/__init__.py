"""Devices side by side, and their machines checked against requirements."""
