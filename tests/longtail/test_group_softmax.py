import re

import pytest
import torch

from mmlt.core.errors import MmltError
from mmlt.longtail.group_softmax import GroupSoftmaxLoss
from tests.conftest import REPO


@pytest.mark.parametrize('others', [True, False])
def test_it_trains_a_model_that_knows_nothing_of_mmlt(others):
    torch.manual_seed(0)
    counts = [5, 0, 60, 3, 55]
    identities = torch.repeat_interleave(torch.tensor(counts))
    inputs = torch.randn(5, 12)[identities] + 0.1 * torch.randn(len(identities), 12)
    model, criterion = torch.nn.Linear(12, 8), GroupSoftmaxLoss(counts, embed_dim=8, others=others)
    optimizer = torch.optim.Adam([*model.parameters(), *criterion.parameters()], 0.05)
    for _ in range(80):
        optimizer.zero_grad()
        with torch.autocast('cpu'):
            criterion(model(inputs), identities).backward()
        optimizer.step()
    assert criterion.groups.tolist() == [0, 0, 2, 0, 2]
    for identity in (0, 2, 3, 4):  # each is told from the other members of its group
        own = model(inputs[identities == identity])
        assert criterion(own, torch.full((len(own),), identity)) < 0.05


@pytest.mark.parametrize('identities', [[], [-1, -1]])
def test_no_known_identity_costs_nothing(identities):
    loss = GroupSoftmaxLoss([4, 9], 8)(torch.ones(len(identities), 8), torch.tensor(identities, dtype=int))
    assert loss == 0 and loss.requires_grad


@pytest.mark.parametrize('counts', [[], [3, -1], [[1, 2]]])
def test_bad_counts_are_refused(counts):
    with pytest.raises(MmltError, match='counts must list'):
        GroupSoftmaxLoss(counts, 8)


def test_the_example_in_the_docs_runs():
    page = (REPO / 'docs' / 'long-tail.md').read_text()
    (example,) = (code for code in re.findall(r'```python\n(.*?)```', page, re.DOTALL) if 'import' in code)
    names = {}
    exec(example, names)
    assert names['model'].weight.grad.abs().sum() > 0
