"""What SVA and DVA compute before training, and the cache that keeps it."""
