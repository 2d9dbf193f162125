"""Work that spans rooms or reaches outside."""
