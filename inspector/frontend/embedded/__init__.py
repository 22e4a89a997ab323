"""Kernels inside another language's strings: Python, notebooks, and C or C++.

The host file is only read, never run. Each program is laid out on the lines that it has in that file, so
whatever reads the program speaks of the user's own lines.
"""
