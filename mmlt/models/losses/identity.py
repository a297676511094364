"""Identity losses for `SoftmaxReIDHead`: cross-entropy, and the long-tail paper's rivals (its Table 1)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from mmlt.registry import MODELS


@MODELS.register_module()
class IdentityLoss(nn.Module):
    """Cross-entropy over identities."""

    def initialize(self, classifier: nn.Linear) -> None:
        """Adjust a fresh classifier, if the loss needs a particular start."""

    def forward(self, logits: Tensor, embeddings: Tensor, identities: Tensor, counts: Tensor) -> Tensor:
        """The (M,) losses.

        Args:
            logits: (M, N).
            embeddings: (M, D), as the classifier saw them.
            identities: (M,). The caller discards the losses of identity -1.
            counts: (N,) boxes of each identity in the training set.
        """
        return F.cross_entropy(logits, identities, ignore_index=-1, reduction='none')


@MODELS.register_module()
class FocalIdentityLoss(IdentityLoss):
    """Sigmoid focal loss on one-hot identities (Lin et al., 2017)."""

    def __init__(self, alpha: float = 0.25, gamma: float = 2.0) -> None:
        super().__init__()
        self.alpha, self.gamma = alpha, gamma

    def initialize(self, classifier: nn.Linear) -> None:
        classifier.weight.copy_(0.01 * torch.randn(classifier.weight.shape))
        if classifier.bias is not None:
            classifier.bias.fill_(-math.log(99))

    def forward(self, logits: Tensor, embeddings: Tensor, identities: Tensor, counts: Tensor) -> Tensor:
        one_hot = identities[:, None] == torch.arange(len(counts), device=logits.device)
        return sigmoid_focal_loss(logits, one_hot.float(), self.alpha, self.gamma).sum(1)


@MODELS.register_module()
class TripletIdentityLoss(IdentityLoss):
    """Cross-entropy plus the batch-hard Euclidean triplet loss (Hermans et al., 2017)."""

    def __init__(self, margin: float = 0.3) -> None:
        super().__init__()
        self.margin = margin

    def forward(self, logits: Tensor, embeddings: Tensor, identities: Tensor, counts: Tensor) -> Tensor:
        distances = torch.cdist(embeddings, embeddings)
        same = identities[:, None] == identities
        farthest_positive = (distances * same).amax(1)
        nearest_negative = distances.masked_fill(same | (identities < 0), math.inf).amin(1)
        triplet = F.relu(farthest_positive - nearest_negative + self.margin)
        return super().forward(logits, embeddings, identities, counts) + triplet


@MODELS.register_module()
class ClassBalancedIdentityLoss(IdentityLoss):
    """Cross-entropy weighted by the inverse effective number of samples (Cui et al., 2019)."""

    def __init__(self, beta: float = 0.999) -> None:
        super().__init__()
        self.beta = beta

    def forward(self, logits: Tensor, embeddings: Tensor, identities: Tensor, counts: Tensor) -> Tensor:
        weights = 1 / (1 - self.beta**counts)
        return (
            super().forward(logits, embeddings, identities, counts) * (weights / weights.mean())[identities]
        )


@MODELS.register_module()
class LogitAdjustedIdentityLoss(IdentityLoss):
    """Cross-entropy on logits shifted by the log prior (Menon et al., 2021)."""

    def __init__(self, tau: float = 1.0) -> None:
        super().__init__()
        self.tau = tau

    def forward(self, logits: Tensor, embeddings: Tensor, identities: Tensor, counts: Tensor) -> Tensor:
        return super().forward(
            logits + self.tau * (counts / counts.sum()).log(), embeddings, identities, counts
        )
