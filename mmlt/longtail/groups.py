"""Group Softmax's partition of identities by how often they are seen."""

import numpy as np

from mmlt.core.errors import MmltError


def group_identities(counts: np.ndarray, num_groups: int) -> np.ndarray:
    """Sort identities into bins of equal width, from rare to common (Eq. 5).

    The edges are ``floor(j * max(counts) / num_groups)``, and a count on an edge joins the upper group.
    A group may be empty.

    Args:
        counts: (M,) boxes of each identity.
        num_groups: The paper's K.

    Returns:
        (M,) int64, each identity's group from 0.
    """
    if num_groups < 1:
        raise MmltError(f'The number of groups must be at least 1, not {num_groups}.')
    edges = np.arange(1, num_groups) * int(counts.max(initial=0)) // num_groups
    return np.searchsorted(edges, counts, side='right')
