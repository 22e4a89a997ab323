"""The device code of a whole program, for NVRTC."""
