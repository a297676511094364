"""SVA, the stationary-camera view augmentation: which tracks to continue, and the pixels to paste."""
