"""Identity classifiers that train embeddings.

MMEngine wraps the model and builds the optimiser before anything can count identities. So a head's shapes
are fixed, and `IdentityHook` fills in their contents from the data.
"""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmlt.core.errors import MmltError
from mmlt.longtail.groups import group_identities
from mmlt.registry import MODELS


class ReIDHead(nn.Module):
    """A linear classifier on scaled unit embeddings, of which the first N rows are in use.

    Args:
        embed_dim: Length of an embedding.
        max_identities: Rows allocated.
        bias: Whether the classifier has one.

    Attributes:
        counts: (max_identities,) boxes of each identity.
        fingerprint: (32,) a digest of the identity list. Zero until the head is filled.
        num_identities: N, or None until the head is filled.
    """

    counts: Tensor
    fingerprint: Tensor

    def __init__(self, embed_dim: int = 128, max_identities: int = 16384, bias: bool = True) -> None:
        super().__init__()
        self.classifier = nn.Linear(embed_dim, max_identities, bias)
        self.register_buffer('counts', torch.zeros(max_identities, dtype=torch.int64))
        self.register_buffer('fingerprint', torch.zeros(32, dtype=torch.uint8))
        self.num_identities: int | None = None

    def knows(self, fingerprint: bytes) -> bool:
        """Whether the classifier was filled for this list of identities."""
        return bytes(self.fingerprint.tolist()) == fingerprint

    def fill(self, counts: np.ndarray, fingerprint: bytes) -> None:
        """Take the training set's (N,) counts. Other identities than before reset the classifier."""
        if len(counts) > len(self.counts):
            raise MmltError(
                f'The data has {len(counts)} identities, and the Re-ID head has room for {len(self.counts)}. '
                f'Set model.reid_head.max_identities={len(counts)}.'
            )
        if not self.knows(fingerprint):
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                torch.default_generator.manual_seed(torch.initial_seed())  # the same on every rank
                self._reset()
        self.counts.zero_()[: len(counts)] = torch.from_numpy(counts)
        self.fingerprint.copy_(torch.tensor(list(fingerprint)))
        self._read_counts()

    def loss(self, embeddings: Tensor, identities: Tensor) -> Tensor:
        """The mean loss of (M, D) raw embeddings with (M,) identities, ignoring identity -1."""
        if self.num_identities is None:
            raise MmltError(
                "The Re-ID head has no identity counts. Add dict(type='IdentityHook') to the hooks."
            )
        if not self.num_identities or not len(identities):
            # DDP expects a gradient for every parameter.
            return (
                0 * torch.stack([tensor.float().sum() for tensor in (embeddings, *self.parameters())]).sum()
            )
        with torch.autocast(embeddings.device.type, enabled=False):
            each = self._losses(F.normalize(embeddings.float()), identities)
        known = identities >= 0
        return (each * known).sum() / known.sum().clamp(min=1)

    def _losses(self, embeddings: Tensor, identities: Tensor) -> Tensor:
        """(M,) losses of unit embeddings. Those of identity -1 need only be finite."""
        raise NotImplementedError

    def _scale(self, num_groups: int = 1) -> float:
        """sqrt(2) ln(N + K - 1). Plain softmax has two spare slots upstream, which equals K = 2."""
        return math.sqrt(2) * math.log((self.num_identities or 0) + max(num_groups, 2) - 1)

    def _logits(self, scaled: Tensor, rows: Tensor | slice) -> Tensor:
        bias = self.classifier.bias
        return F.linear(scaled, self.classifier.weight[rows], None if bias is None else bias[rows])

    def _reset(self) -> None:
        for layer in self.children():
            if isinstance(layer, nn.Linear):
                fresh = nn.Linear(layer.in_features, layer.out_features, layer.bias is not None)
                layer.load_state_dict(fresh.state_dict())

    def _read_counts(self) -> None:
        self.num_identities = int(self.counts.count_nonzero()) if self.fingerprint.any() else None

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        super()._load_from_state_dict(*args, **kwargs)
        self._read_counts()


@MODELS.register_module()
class SoftmaxReIDHead(ReIDHead):
    """One classifier over all identities, as in FairMOT.

    Args:
        loss: Config of an `IdentityLoss`. Cross-entropy by default.
        **kwargs: As for `ReIDHead`.
    """

    def __init__(self, loss: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.criterion = MODELS.build(loss or dict(type='IdentityLoss'))

    def _losses(self, embeddings: Tensor, identities: Tensor) -> Tensor:
        rows, scaled = slice(self.num_identities), embeddings * self._scale()
        return self.criterion(self._logits(scaled, rows), scaled, identities, self.counts[rows])

    def _reset(self) -> None:
        super()._reset()
        self.criterion.initialize(self.classifier)


@MODELS.register_module()
class GroupSoftmaxReIDHead(ReIDHead):
    """Group Softmax (Chen et al., CVPR 2024): an identity competes only with those seen about as often.

    Identities fall into K groups by their number of boxes (Eq. 5). Each group has its own softmax, and the
    loss is the mean over groups (Eq. 6). One group is plain softmax.

    Args:
        num_groups: K.
        others: Give each group an "others" logit, which is the target of every sample from outside it, as
            in the paper's code. Without it, a sample meets only its own group, as Eq. 6 is printed.
        **kwargs: As for `ReIDHead`.

    Attributes:
        group_sizes: Identities in each group, rarest group first.
        groups: Each identity's group.
        slots: Each identity's place in its group.
        members: The identities, group by group.
    """

    groups: Tensor
    slots: Tensor
    members: Tensor

    def __init__(self, num_groups: int = 3, others: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if num_groups < 1:
            raise MmltError(f'num_groups is {num_groups}. Set it to 1 or more.')
        self.num_groups = num_groups
        self.others: nn.Linear | None = None
        if others and num_groups > 1:
            self.others = nn.Linear(self.classifier.in_features, num_groups, self.classifier.bias is not None)
        for name in ('groups', 'members', 'slots'):
            self.register_buffer(name, torch.zeros_like(self.counts), persistent=False)
        self._read_counts()

    def _read_counts(self) -> None:
        super()._read_counts()
        groups = group_identities(self.counts[: self.num_identities or 0].cpu().numpy(), self.num_groups)
        members = np.argsort(groups, kind='stable')
        slots = np.argsort(members) - np.searchsorted(groups[members], groups)
        self.group_sizes: list[int] = np.bincount(groups, minlength=self.num_groups).tolist()
        for name, values in dict(groups=groups, members=members, slots=slots).items():
            self.get_buffer(name)[: len(values)] = torch.from_numpy(values)

    def _losses(self, embeddings: Tensor, identities: Tensor) -> Tensor:
        scaled = embeddings * self._scale(self.num_groups)
        groups, slots = self.groups[identities.clamp(min=0)], self.slots[identities.clamp(min=0)]
        others = None if self.others is None else self.others(scaled)
        total = scaled.new_zeros(len(scaled))
        by_group = self._logits(scaled, self.members[: self.num_identities]).split(self.group_sizes, 1)
        for group, logits in enumerate(by_group):
            inside = groups == group
            if others is not None:
                logits = torch.cat([others[:, group, None], logits], 1)
                total = total + F.cross_entropy(logits, (slots + 1) * inside, reduction='none')
            elif logits.shape[1]:
                total = total + F.cross_entropy(logits, slots * inside, reduction='none') * inside
        return total / self.num_groups
