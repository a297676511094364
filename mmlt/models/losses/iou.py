"""Overlaps of boxes on the device. Unlike mmdet's and torchvision's, these never wait for the host."""

import math

import torch
from torch import Tensor

_EPS = 1e-7


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of xyxy boxes, (..., 4), which broadcast against each other."""

    def shared(axis: int) -> Tensor:
        start, stop = a[..., axis].maximum(b[..., axis]), a[..., axis + 2].minimum(b[..., axis + 2])
        return (stop - start).clamp(min=0)

    def area(boxes: Tensor) -> Tensor:
        return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])

    intersection = shared(0) * shared(1)
    return intersection / (area(a) + _EPS + area(b) - intersection)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less penalties for the centres' distance and for unlike shapes (Zheng et al., 2020, Eq. 10)."""

    def slope(boxes: Tensor) -> Tensor:
        return ((boxes[..., 2] - boxes[..., 0]) / (boxes[..., 3] - boxes[..., 1] + _EPS)).atan()

    overlap = iou(a, b)
    shift = (a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) / 2
    hull = a[..., 2:].maximum(b[..., 2:]) - a[..., :2].minimum(b[..., :2])
    distance = shift.square().sum(-1) / (hull.square().sum(-1) + _EPS)
    shape = (2 / math.pi * (slope(a) - slope(b))).square()
    with torch.no_grad():
        weight = shape / (1 - overlap + shape + _EPS)
    return overlap - distance - weight * shape
