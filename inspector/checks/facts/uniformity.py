"""The bits of `Value.varies`, which say what a value differs with. A value that has none is uniform.

They are plain integers because enum.Flag is many times slower.
"""

THREAD_X, THREAD_Y, THREAD_Z = 1, 2, 4
THREAD_AXES = THREAD_X | THREAD_Y | THREAD_Z
#: The value comes from an atomic, which gives each thread another answer.
ATOMIC_RESULT = 8
THREAD = THREAD_AXES | ATOMIC_RESULT
BLOCK_X, BLOCK_Y, BLOCK_Z = 16, 32, 64
BLOCK = BLOCK_X | BLOCK_Y | BLOCK_Z
#: The value was loaded from memory, so it is not a formula of the thread's index.
DATA = 128
#: The value comes from opaque code. Rules claim neither that it is uniform nor that it is not.
UNKNOWN = 256
