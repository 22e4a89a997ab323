"""Whole CUDA programs, built with nvcc and run on a simulated card."""
