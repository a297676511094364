import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from mmlt.core.errors import MmltError
from mmlt.longtail.group_softmax import GroupSoftmaxLoss, embedding_scale
from mmlt.models.heads import GroupSoftmaxReIDHead, SoftmaxReIDHead

COUNTS = [10, 300, 150, 20, 99, 100]  # edges 100 and 200 put these in groups 0, 2, 1, 0, 0, 1
RIVALS = ['Focal', 'Triplet', 'ClassBalanced', 'LogitAdjusted']
IDENTITIES = torch.tensor([0, 1, 2, 5, 4, 0])


def filled(kind, counts=COUNTS, **settings):
    torch.manual_seed(0)
    head = kind(embed_dim=8, max_identities=16, **settings)
    head.fill(np.array(counts, np.int64), b'x' * 32)
    return head


def rival(name, counts=COUNTS):
    return filled(SoftmaxReIDHead, counts, loss=dict(type=f'{name}IdentityLoss'))


@pytest.fixture
def embeddings():
    return torch.randn(6, 8, generator=torch.Generator().manual_seed(1), requires_grad=True)


@pytest.mark.parametrize('others', [True, False])
def test_group_softmax_against_a_sum_written_out(others, embeddings):
    head = filled(GroupSoftmaxReIDHead, num_groups=3, others=others)
    scaled = math.sqrt(2) * math.log(6 + 3 - 1) * F.normalize(embeddings)
    total = 0
    for group, members in enumerate([[0, 3, 4], [2, 5], [1]]):
        for vector, identity in zip(scaled, IDENTITIES.tolist(), strict=True):
            odds = {member: head.classifier(vector)[member].exp() for member in members}
            if others:
                odds['others'] = head.others(vector)[group].exp()
            if others or identity in members:
                total -= (odds[identity if identity in members else 'others'] / sum(odds.values())).log()
    torch.testing.assert_close(head.loss(embeddings, IDENTITIES), total / 3 / 6)


def test_one_group_is_plain_softmax(embeddings):
    plain, grouped = filled(SoftmaxReIDHead), filled(GroupSoftmaxReIDHead, num_groups=1)
    logits = plain.classifier(math.sqrt(2) * math.log(7) * F.normalize(embeddings))[:, :6]
    for head in plain, grouped:
        torch.testing.assert_close(head.loss(embeddings, IDENTITIES), F.cross_entropy(logits, IDENTITIES))


def test_rival_losses_against_their_definitions(embeddings):
    counts = torch.tensor(COUNTS)
    scaled = math.sqrt(2) * math.log(7) * F.normalize(embeddings)
    for name in RIVALS:
        head = rival(name)
        logits = head.classifier(scaled)[:, :6]
        entropy = F.cross_entropy(logits, IDENTITIES, reduction='none')
        if name == 'Focal':
            p, hot = logits.sigmoid(), F.one_hot(IDENTITIES, 6).bool()
            expected = -torch.where(hot, 0.25 * (1 - p) ** 2 * p.log(), 0.75 * p**2 * (1 - p).log()).sum(1)
            assert p.mean().item() == pytest.approx(0.01, abs=0.002)
        elif name == 'Triplet':
            apart = [(scaled - vector).norm(dim=1) for vector in scaled]
            gaps = [
                d[i == IDENTITIES].max() - d[i != IDENTITIES].min()
                for d, i in zip(apart, IDENTITIES, strict=True)
            ]
            expected = entropy + (torch.stack(gaps) + 0.3).relu()
        elif name == 'ClassBalanced':
            weights = (1 - 0.999) / (1 - 0.999**counts)
            expected = entropy * (6 * weights / weights.sum())[IDENTITIES]
        else:
            expected = F.cross_entropy(logits + (counts / 679).log(), IDENTITIES)
        torch.testing.assert_close(head.loss(embeddings, IDENTITIES), expected.mean())


@pytest.mark.parametrize('counts', [[], [5], [5, 5], COUNTS])
@pytest.mark.parametrize('identities', [[], [-1, -1], [0, -1, 0]])
@pytest.mark.parametrize('kind', ['', 'groups', 'no others', *RIVALS])
def test_every_parameter_gets_a_finite_gradient(kind, identities, counts, embeddings):
    if kind in ('groups', 'no others'):
        head = filled(GroupSoftmaxReIDHead, counts, num_groups=9, others=kind == 'groups')
    else:
        head = rival(kind, counts)
    loss = head.loss(embeddings[: len(identities)], torch.tensor(identities, dtype=torch.int64))
    loss.backward()
    assert all(tensor.grad.isfinite().all() for tensor in (embeddings, *head.parameters()))
    assert loss == 0 if 0 not in identities or not counts else loss >= 0


@pytest.mark.parametrize('kind', [SoftmaxReIDHead, GroupSoftmaxReIDHead])
def test_unknown_identities_change_nothing(kind, embeddings):
    head = filled(kind)
    padded = torch.cat([IDENTITIES[:4], torch.tensor([-1, -1])])
    torch.testing.assert_close(head.loss(embeddings, padded), head.loss(embeddings[:4], IDENTITIES[:4]))


@pytest.mark.parametrize('counts', [[5], [5, 5]])
def test_few_identities_have_a_positive_scale(counts):
    assert embedding_scale(len(counts)) > 0


@pytest.mark.parametrize('others', [True, False])
@pytest.mark.parametrize('counts', [[5, 0, 300, 3], [0, 0, 7, 9, 0], COUNTS])
def test_any_counts_give_the_plain_losss_value_also_after_loading(counts, others, embeddings):
    head = GroupSoftmaxReIDHead(others=others, embed_dim=8, max_identities=16)
    head.load_state_dict(filled(GroupSoftmaxReIDHead, counts, others=others).state_dict())
    plain = GroupSoftmaxLoss(counts, embed_dim=8, others=others)
    rows = {name: tensor[: len(counts)] for name, tensor in head.named_parameters()}
    plain.load_state_dict(rows, strict=False)
    batch = embeddings[: len(counts)], torch.arange(len(counts))
    torch.testing.assert_close(head.loss(*batch), plain(*batch))


@pytest.mark.parametrize('name', RIVALS)
def test_an_identity_without_boxes_leaves_the_rivals_finite(name, embeddings):
    assert rival(name, [5, 0, 300, 3]).loss(embeddings[:4], torch.arange(4)).isfinite()


def test_groups_follow_the_data_and_the_checkpoint():
    head = filled(GroupSoftmaxReIDHead, num_groups=3)
    assert head.group_sizes == [3, 2, 1]
    head.fill(np.array([*COUNTS, 3000]), b'y' * 32)
    loaded = GroupSoftmaxReIDHead(3, embed_dim=8, max_identities=16)
    loaded.load_state_dict(head.state_dict())
    assert head.group_sizes == loaded.group_sizes == [6, 0, 1]


def test_an_unfilled_head_refuses_to_train(embeddings):
    with pytest.raises(MmltError, match='IdentityHook'):
        SoftmaxReIDHead(embed_dim=8).loss(embeddings, IDENTITIES)


@pytest.mark.parametrize('others', [True, False])
def test_by_video_no_other_videos_identity_has_a_say(others, embeddings):
    head = filled(GroupSoftmaxReIDHead, others=others, by_video=True)
    head.fill(np.array(COUNTS), b'x' * 32, videos=np.array([0, 0, 0, 1, 0, 1]))
    head.loss(embeddings[:2], torch.tensor([0, 2])).backward()
    touched = head.classifier.weight.grad[:6].any(1)
    assert touched.tolist() == [True, others, others, False, True, False]
