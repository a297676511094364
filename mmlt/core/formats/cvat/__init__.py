"""The parts of the reader of CVAT's XML: its boxes, its tasks, its keyframes and its images."""
