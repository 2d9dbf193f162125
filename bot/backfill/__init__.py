"""Proposes the decisions in past chat."""
