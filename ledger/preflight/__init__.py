"""The decisions that apply to a planned action, and the receipt that says so."""
