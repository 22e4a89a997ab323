"""Makes, compares and summarises a buffer's items in NumPy. `resources/kernels/buffers.cl` does the same."""
