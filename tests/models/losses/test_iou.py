import torch
from torchvision.ops import box_iou, complete_box_iou_loss

from mmlt.models.losses.iou import complete_iou, iou


def boxes(seed):
    corners, sizes = 20 * torch.rand(2, 50, 2, generator=torch.Generator().manual_seed(seed))
    return torch.cat([corners, corners + sizes + 1], 1)


def test_iou_is_torchvisions():
    torch.testing.assert_close(iou(boxes(0)[:, None], boxes(1)), box_iou(boxes(0), boxes(1)))


def test_complete_iou_and_its_gradient_are_torchvisions():
    a, b = boxes(0).requires_grad_(), boxes(1)
    ours, theirs = 1 - complete_iou(a, b), complete_box_iou_loss(a, b)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours.sum(), a), torch.autograd.grad(theirs.sum(), a))
