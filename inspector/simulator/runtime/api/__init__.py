"""The functions of the CUDA runtime. Their answers to wrong calls are those of CUDA 13 on an H100."""
