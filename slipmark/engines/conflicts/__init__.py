"""Finds what a change or a plan brings in that a decision ruled out.

It is deterministic and loads only the standard library, since an edit hook waits for it.
"""
