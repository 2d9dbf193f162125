"""Work that spans layers or reaches outside."""
