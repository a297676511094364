"""The ``mmlt`` command."""

import argparse
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence

from mmlt import __version__
from mmlt.cli import commands
from mmlt.core.errors import MmltError


def build_parser() -> argparse.ArgumentParser:
    """A parser with a sub-command for each module of ``commands``."""
    parser = argparse.ArgumentParser(prog='mmlt', description='Multi-object tracking for long-tailed data.')
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(metavar='COMMAND', required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f'{commands.__name__}.{found.name}')
        subparser = subparsers.add_parser(found.name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. ``MMLT_DEBUG=1`` shows tracebacks."""
    args = build_parser().parse_args(argv)
    logger, handler = logging.getLogger('mmlt'), logging.StreamHandler()
    logger.setLevel(logging.INFO if os.environ.get('RANK', '0') == '0' else logging.ERROR)
    logger.addHandler(handler)
    try:
        args.run(args)
    except KeyboardInterrupt:
        print('mmlt: interrupted', file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get('MMLT_DEBUG'):
            raise
        print(f'mmlt: error: {_describe(error)}', file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, MmltError | OSError):
        # A loader worker's error arrives with the worker's traceback in front of its message.
        return str(error).rpartition(f'{MmltError.__module__}.{MmltError.__name__}: ')[2].strip()
    return f'{type(error).__name__}: {error}\nSet MMLT_DEBUG=1 to see the traceback.'
