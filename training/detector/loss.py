"""The detection loss: task-aligned label assignment, quality focal loss and GIoU."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from edge.ccn_yolo.geometry import MAX_LOG_DISTANCE

CELLS_PER_OBJECT = 10
BOX_WEIGHT = 2.0


def _area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]).clamp(min=0) * (boxes[..., 3] - boxes[..., 1]).clamp(
        min=0
    )


def _overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Intersection and union areas of boxes that broadcast against each other."""
    corners = [torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:])]
    shared = _area(torch.cat(corners, -1))
    return shared, _area(a) + _area(b) - shared + 1e-6


def _giou(a: Tensor, b: Tensor) -> Tensor:
    shared, union = _overlap(a, b)
    corners = [torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:])]
    hull = _area(torch.cat(corners, -1)) + 1e-6
    return shared / union - (hull - union) / hull


@torch.no_grad()
def _assign(
    boxes: Tensor, logits: Tensor, objects: Tensor, centres: Tensor
) -> tuple[Tensor, Tensor]:
    """For one picture: the cells that answer for an object, as (cell, object) rows, and how well.

    Each object takes the cells inside it that already score and fit it best. The best of them is
    taught its IoU as its score, the others less.
    """
    truth = objects[:, None, :4]
    inside = ((centres > truth[..., :2]) & (centres < truth[..., 2:])).all(-1)
    shared, union = _overlap(truth, boxes[None])
    iou = shared / union * inside
    fitness = logits.T[objects[:, 4].long()].sigmoid().sqrt() * iou**4
    threshold = fitness.topk(CELLS_PER_OBJECT, dim=1).values[:, -1:]
    iou = iou * (fitness >= threshold)
    claimed = (iou > 0) & (iou == iou.amax(0))
    fitness = fitness * claimed
    quality = fitness / (fitness.amax(1, keepdim=True) + 1e-20) * iou.amax(1, keepdim=True)
    return claimed.T.nonzero(), quality.T[claimed.T]


def detection_loss(output: Tensor, objects: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
    """Class loss and box loss of the network's `output` against a batch's `objects`."""
    logits, centres = output[..., 4:], cells[:, :2]
    reach = output[..., :4].clamp(max=MAX_LOG_DISTANCE).exp() * cells[:, 2:]
    boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)

    wanted = torch.zeros_like(logits)
    wanted_boxes = torch.zeros_like(boxes)
    for index, padded in enumerate(objects):
        present = padded[padded[:, 4] >= 0]
        if len(present):
            pairs, quality = _assign(boxes[index], logits[index], present, centres)
            cell, owner = pairs[:, 0], present[pairs[:, 1]]
            wanted[index, cell, owner[:, 4].long()] = quality
            wanted_boxes[index, cell] = owner[:, :4]

    weight = wanted.amax(2)
    positive, total = weight > 0, weight.sum().clamp(min=1)
    entropy = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    class_loss = (entropy * (logits.sigmoid() - wanted).square()).sum() / total
    misfit = 1 - _giou(boxes[positive], wanted_boxes[positive])
    return class_loss, BOX_WEIGHT * (misfit * weight[positive]).sum() / total
