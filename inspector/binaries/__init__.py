"""What compilers give out: PTX, SASS, cubins and their metadata."""
