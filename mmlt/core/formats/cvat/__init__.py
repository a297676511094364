"""What the reader of CVAT's XML is made of. It is imported only when there is such a file."""
