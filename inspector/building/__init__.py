"""Builds CUDA and OpenCL, and reads what the compilers say."""
