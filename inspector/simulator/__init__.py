"""Runs PTX on the CPU as a named card would, and checks every access. Only workers load it."""
