"""Keeps the allocator from handing frame-sized blocks back to the system."""


def reuse_large_blocks() -> None:
    """Make glibc recycle blocks of up to 30 MiB, instead of mapping fresh pages for each.

    Faulting in those pages takes as long as decoding a JPEG into them. glibc raises its threshold for mapping
    to the largest block that it has freed (see ``M_MMAP_THRESHOLD`` in mallopt(3)), so this frees one. It is
    never touched, and other allocators are unaffected.
    """
    bytes(30 << 20)
