"""Print the HOTA of the default association, online and offline, beside the ``trackers`` package."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.association import PEERS
from benchmarks.identity_sets import Sets, hota
from mmlt.apis.associate import refined
from mmlt.core.association import build_associator
from mmlt.core.association.replay import SequenceDetections
from mmlt.core.structures import BoxTable, Tracks


def ours(sequences: list[SequenceDetections]) -> tuple[float, float]:
    """The scores of ``fusion``, and of its tracks after offline refinement."""
    online = [found.replay(build_associator({}, found.sequence.fps)) for found in sequences]
    return hota(sequences, online), hota(sequences, map(refined, online, sequences))


def peer_tracks(name: str, found: SequenceDetections) -> BoxTable:
    """What a tracker of ``trackers`` makes of the boxes and scores, with its defaults and the frame rate."""
    import supervision
    import trackers

    tracker, results = getattr(trackers, name)(frame_rate=found.sequence.fps), []
    for frame in found.sequence.frames:
        seen = found.at(frame)
        kept = tracker.update(
            supervision.Detections(seen.boxes, confidence=seen.scores, class_id=seen.labels)
        )
        kept = kept[kept.tracker_id >= 0]
        results.append(Tracks(kept.xyxy, kept.tracker_id, np.ones(len(kept)), np.zeros(len(kept), np.int64)))
    return BoxTable.from_tracks(found.sequence.frames, results)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', type=Path, help='the unpacked sample data')
    parser.add_argument(
        '--outputs', type=Path, help='a folder with fairmot/outputs.npz and detr/outputs.npz (default: DATA)'
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog='python -m benchmarks.identity', description=__doc__)
    add_data_arguments(parser)
    parser.add_argument('--peers', nargs='*', choices=PEERS, default=list(PEERS), help='default: all')
    args = parser.parse_args()
    columns = 'HOTA', '`fusion`', '`--offline`', *args.peers
    print('|', ' | '.join(columns), '|\n' + '|---' * len(columns) + '|')
    for name, sequences in Sets(args.data, args.outputs or args.data).scored():
        peers = [
            hota(sequences, [peer_tracks(PEERS[peer], found) for found in sequences]) for peer in args.peers
        ]
        print(
            '|',
            name,
            '|',
            ' | '.join(f'{score:.1f}' for score in (*ours(sequences), *peers)),
            '|',
            flush=True,
        )


if __name__ == '__main__':
    main()
