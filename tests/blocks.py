"""Sequences of plain coloured blocks, with a segmenter and a stylizer whose right answers are known."""

import cv2
import numpy as np

from mmlt.core.formats import find_sequences
from mmlt.datasets import MOTDataset
from mmlt.longtail.compositing import Cutout, pixel_box
from tests.mot_files import write_sequence

SIZE = (160, 120)
SEGMENTER = dict(type='tests.blocks.BoxSegmenter')
STYLIZER = dict(type='tests.blocks.FlatStylizer')
CALLS = []  # (kind, what it was given), from both models


def colour(track):
    return [40 * track, 255 - 30 * track, 200]


def track(number, frames, left, top, step=0, size=(16, 30), visibility=1, category=1):
    """Annotation rows, for frames counted from 0."""
    return [
        [f + 1, number, left + step * i, top, *size, 1, category, visibility] for i, f in enumerate(frames)
    ]


def write_blocks(folder, rows, length=12, labels=None):
    """Lossless frames in which each box is filled with its track's colour, on a grey that tells the frame."""
    write_sequence(folder, rows, labels, seqLength=length, imWidth=SIZE[0], imHeight=SIZE[1], frameRate=10)
    (folder / 'img1').mkdir(exist_ok=True)
    boxes = find_sequences(folder)[0].annotations
    for frame in range(length):
        image, present = np.full((*SIZE[::-1], 3), frame, np.uint8), boxes.at(frame)
        for row in np.argsort(present.boxes[:, 3]):
            left, top, right, bottom = pixel_box(present.boxes[row], SIZE)
            image[top:bottom, left:right] = colour(present.ids[row])
        cv2.imwrite(str(folder / 'img1' / f'{frame + 1:06d}.png'), image)
    return folder


def sva(**settings):
    defaults = dict(tail_threshold=3, segmenter=SEGMENTER, camera='stationary')
    return dict(type='TailTrajectoryContinuation', **defaults | settings)


def dva(**settings):
    defaults = dict(original_probability=0, segmenter=SEGMENTER, stylizer=STYLIZER, camera='moving')
    return dict(type='DiffusionBackgroundStyle', **defaults | settings)


def dataset_of(folder, prepared=True, **settings):
    dataset = MOTDataset(**dict(roots='.', pipeline=[dict(type='LoadFrames')], data_root=folder) | settings)
    for transform in dataset.bound_transforms if prepared else ():
        transform.prepare()
    return dataset


class BoxSegmenter:
    """Takes each box whole, grown by a margin."""

    batch_size = 2

    def __init__(self, margin=0):
        self.margin = margin
        self.fingerprint = ['box', margin]

    def __call__(self, images, boxes):
        CALLS.extend(('segment', int(image[-1, -1, 0])) for image in images)
        return [[self.cut(image, box) for box in rows] for image, rows in zip(images, boxes, strict=True)]

    def cut(self, image, box):
        left, top, right, bottom = pixel_box(box + self.margin * np.array([-1, -1, 1, 1]), SIZE)
        return Cutout.take(image, left, top, np.ones((max(bottom - top, 0), max(right - left, 0)), bool))


class FlatStylizer:
    """Paints every scene white."""

    fingerprint, batch_size, max_side = 'flat', 2, 100

    def __call__(self, images, prompt, strength, seeds):
        CALLS.extend(('stylize', (image, prompt, strength)) for image in images)
        return [np.full_like(image, 255) for image in images]
