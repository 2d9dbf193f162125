"""A fictional shop's assistant. Rules stand in for its model, so it needs no key."""
