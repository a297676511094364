"""Track videos, folders of images, sequences, a camera or a stream, with any detector."""

import argparse
import atexit
import gc
import logging
import sys

from mmlt.cli.options.tracking import (
    MODEL_HELP,
    add_model_options,
    add_result_options,
    add_tracking_options,
    tracking_options,
)
from mmlt.core.garbage import lasting_objects
from mmlt.core.locations import existing_path, is_live, refuse_missing_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', metavar='MODEL', help=MODEL_HELP)
    parser.add_argument('sources', nargs='+', metavar='SOURCE', help='a path, a camera index or a stream URL')
    add_result_options(parser)
    add_model_options(parser)
    add_tracking_options(parser)


def run(args: argparse.Namespace) -> None:
    # The import below takes half a second, which a mistyped path need not wait for.
    for source in args.sources:
        if not is_live(source):
            existing_path(source)
    if not args.imports:  # A user's detector may go by any name.
        refuse_missing_model(args.model)
    with lasting_objects():
        from mmlt.apis.track import track

    logging.getLogger('mmlt').setLevel(logging.INFO)  # on every rank, since each has videos of its own
    track(
        args.model,
        args.sources,
        args.out,
        classes=args.classes,
        input_size=args.input_size,
        video=args.video,
        formats=args.formats,
        **tracking_options(args),
    )
    # On its way out, Python takes up to half a second to collect the objects that Numba has made.
    if 'torch' not in sys.modules:  # Its Triton would report those that are left as leaks.
        atexit.register(gc.freeze)
