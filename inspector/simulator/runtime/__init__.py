"""The CUDA runtime of a simulated card, for a program that is linked with cudart.c."""
