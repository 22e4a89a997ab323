"""Turns a kernel's PTX into the engine's operations."""
