import numpy as np
import pytest

from mmlt.core.errors import MmltError
from mmlt.longtail.groups import group_identities


def test_a_count_on_a_floored_edge_joins_the_upper_group():
    assert group_identities(np.array([2, 3, 5, 6, 10]), 3).tolist() == [0, 1, 1, 2, 2]


def test_one_group_no_identities_and_more_groups_than_counts():
    assert group_identities(np.array([1, 9]), 1).tolist() == [0, 0]
    assert group_identities(np.empty(0, int), 3).tolist() == []
    assert group_identities(np.array([1, 2]), 8).tolist() == [7, 7]


def test_zero_groups_are_refused():
    with pytest.raises(MmltError, match='at least 1'):
        group_identities(np.array([1]), 0)
