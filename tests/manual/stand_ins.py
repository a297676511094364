"""Tiny versions of the files and models that the manual's examples name."""

import shutil
from dataclasses import replace

import numpy as np
import torch

from benchmarks.reading import FORMATS, link_images
from mmlt.apis.config import datasets_of, load_config, settings_in
from mmlt.apis.demo.scene import write_scene
from mmlt.core.formats import ResultFiles, VideoInfo, find_sequences
from mmlt.core.video import VideoWriter
from mmlt.engine.checkpoint import read_checkpoint
from tests.mot_files import write_results
from tests.tiny_detectors import write_detector
from tests.untrained import SMALL

SIZE = 160, 96
FRAMES = 12
BENCHMARK_FRAMES = 6  # in each sequence. Most examples train or track on five of them.

#: Words of commands that name a large model, and what replaces them.
SMALLER = {'convnext_tiny': 'test_convnext'}


def write_stand_ins(folder, checkpoint):
    """Fill the folder in which a page's examples run. ``checkpoint`` must have learnt the generated scene."""
    (scene,) = find_sequences(write_scene(folder / 'clip', FRAMES, SIZE))
    _write_benchmarks(folder)
    _write_other_formats(folder, scene)
    _write_own_data(folder, scene)
    shutil.copytree(scene.path, folder / 'crowd' / 'crowd-1', ignore=shutil.ignore_patterns('seqinfo.ini'))

    shutil.copy(checkpoint, folder / 'best.pth')
    write_detector(folder / 'tiny-detr', 'detr')
    # A work folder of this name is found before the hub is asked. test_hub.py runs the real model.
    detr = read_checkpoint(checkpoint)
    detr['meta']['model']['classes'] = ('person',)
    (folder / 'facebook/detr-resnet-50').mkdir(parents=True)
    torch.save(detr, folder / 'facebook/detr-resnet-50/epoch_1.pth')


def _write_benchmarks(folder):
    """``data/`` with the mini set's names, and two trackers' results on it."""
    for seed, root in enumerate([*load_config('fairmot_mini').mini_roots, 'MOT20/train/MOT20-01']):
        (sequence,) = find_sequences(write_scene(folder / 'data' / root, BENCHMARK_FRAMES, SIZE, seed))
        name, truth = sequence.name, sequence.annotations
        switched = replace(truth, ids=np.where(truth.frames > 3, truth.ids + 10, truth.ids))
        write_results(folder / 'results' / f'{name}.txt', truth, sequence.classes)
        write_results(folder / 'baseline' / f'{name}.txt', switched, sequence.classes)


def _write_other_formats(folder, scene):
    frames = [
        [[track, *box] for track, box in zip(rows.ids.tolist(), rows.boxes.tolist(), strict=True)]
        for rows in map(scene.annotations.at, scene.frames)
    ]
    images = [scene.image_path(frame) for frame in scene.frames]
    for format_, root, name in ('KITTI', 'kitti/training', '0000'), ('CrowdHuman', 'crowdhuman', 'street'):
        link_images(folder / root, FORMATS[format_](folder / root, {name: frames}), name, images)
    write_results(folder / 'pointrcnn/0000.txt', scene.annotations, scene.classes)

    FORMATS['COCO video'](folder / 'data/MOT17', {'MOT17-09-SDP': frames})
    coco = folder / 'data/MOT17/annotations/train.json'
    coco.rename(coco.with_name('half-val_cocoformat.json'))


def _write_own_data(folder, scene):
    """Bare videos, a CVAT export, detections, and the files of the example reader."""
    with VideoWriter(folder / 'street.mp4', 30) as video:
        for frame in scene.frames:
            video.write(scene.read_frame(frame))
    for copy in 'day1/cam', 'day2/cam', 'videos/gate', 'exports/gate', 'clips/gate':
        (folder / copy).parent.mkdir()
        shutil.copy(folder / 'street.mp4', folder / f'{copy}.mp4')

    task = VideoInfo('annotations', 'CVAT', scene.classes, scene.fps, SIZE, slice(0, FRAMES, 1))
    with ResultFiles(folder / 'task', task, formats=['cvat']) as files:
        files.write_table(scene.annotations)
    shutil.make_archive(folder / 'exports/gate', 'zip', folder / 'task', 'annotations.xml')

    for name in 'street.txt', 'detections.txt':
        write_results(folder / name, scene.annotations, scene.classes)
    (folder / 'clips/gate.csv').write_text('frame,track,name,x1,y1,x2,y2\n0,7,heron,10,20,50,90\n')


def shrink(cfg, stylizer):
    """Make a config train in a moment, with no download. ``stylizer`` has the settings of a tiny one."""
    if cfg.model.backbone.type == 'TimmBackbone':
        cfg.model.backbone.update(name='test_resnet', pretrained=None)
        if cfg.model.type == 'FairMOT':
            cfg.model.backbone.out_indices = 1, 2
    if cfg.model.head.get('hidden_channels'):
        cfg.model.head.update(hidden_channels=16, max_detections=16)
    if cfg.model.type == 'CSTrack':
        cfg.merge_from_dict(
            {'model': {part: SMALL['cstrack'][part] for part in ('neck', 'head', 'reid_head')}}
        )
    if cfg.model.backbone.type == 'TransformersDetector':
        cfg.model.backbone.name = 'tiny-detr'
    if cfg.model.get('input_size') not in (None, 'auto'):
        cfg.model.input_size = 96, 64
    if cfg.model.get('reid_head'):
        cfg.model.reid_head.max_identities = 64
    if 'max_iters' in cfg.train_cfg:
        cfg.train_cfg.max_iters = 2
    elif cfg.train_cfg.max_epochs > 3:  # A shorter run keeps its length, since examples name its last epoch.
        cfg.train_cfg.max_epochs = 1
    for loader in filter(None, map(cfg.get, ('train_dataloader', 'val_dataloader', 'test_dataloader'))):
        loader.num_workers = 0
    for dataset in datasets_of(cfg, ['train_dataloader']):
        for step in settings_in(dataset.pipeline):
            if 'size' in step:
                step['size'] = 96
        for augmentation in filter(None, map(dataset.get, ('sva', 'dva'))):
            augmentation.segmenter = dict(type='grabcut')
        if dataset.get('dva'):
            dataset.dva.stylizer = stylizer
    return cfg
