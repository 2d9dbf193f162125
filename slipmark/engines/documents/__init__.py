"""Validated patches and versions: a model proposes, and only this code writes."""
