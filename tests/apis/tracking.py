"""Runs `mmlt track` and reads what it wrote."""

import cv2

from mmlt.cli import main
from mmlt.core.formats import read_results


def track(source, out, *options, model='blobs'):
    sources = source if isinstance(source, list) else [source]
    return main(['track', model, *map(str, sources), '--out', str(out), *options])


def video_facts(path):
    capture = cv2.VideoCapture(str(path))
    images = list(iter(lambda: capture.retrieve()[1].shape[1::-1] if capture.grab() else None, None))
    return len(images), images[0], capture.get(cv2.CAP_PROP_FPS)


def frames_in(path):
    return read_results(path).frames.tolist()
