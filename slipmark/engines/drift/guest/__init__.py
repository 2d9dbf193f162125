"""What runs beside the user's own code: the standard library alone, and Python 3.9 or later.

These files are loaded by path, since a user may have an `engines` package of their own.
"""
