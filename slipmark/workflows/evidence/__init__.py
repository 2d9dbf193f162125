"""The record, set out for people outside the workspace: proof pages and the evidence pack."""
