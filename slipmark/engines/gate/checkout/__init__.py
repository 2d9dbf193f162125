"""A working tree under review, and its reviewed history."""
