"""DVA, the dynamic-camera view augmentation: restyled backgrounds."""
