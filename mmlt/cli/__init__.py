"""The ``mmlt`` command."""

import argparse
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from mmlt import __version__
from mmlt.cli import commands
from mmlt.cli.imports import import_user_modules
from mmlt.cli.signals import Terminated, signals_as_interrupts
from mmlt.core.errors import MmltError
from mmlt.core.libraries import configure_libraries
from mmlt.core.ranks import global_rank
from mmlt.core.urls import redact


def build_parser() -> argparse.ArgumentParser:
    """A parser with a sub-command for each module of ``commands``."""
    parser = _RedactingParser(prog='mmlt', description='Multi-object tracking for long-tailed data.')
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(metavar='COMMAND', required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f'{commands.__name__}.{found.name}')
        subparser = subparsers.add_parser(found.name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.add_argument(
            '--import',
            action='append',
            default=[],
            dest='imports',
            metavar='MODULE',
            help='first import a module or a .py file that registers your own parts',
        )
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. ``MMLT_DEBUG=1`` shows tracebacks."""
    args = build_parser().parse_args(argv)
    configure_libraries()
    logger, handler = logging.getLogger('mmlt'), logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter())
    logger.setLevel(logging.INFO if global_rank() == 0 else logging.ERROR)
    logger.addHandler(handler)
    try:
        with signals_as_interrupts():
            import_user_modules(args.imports)
            args.run(args)
    except KeyboardInterrupt as interrupt:
        logger.error('mmlt: interrupted')
        return interrupt.exit_status if isinstance(interrupt, Terminated) else 130
    except Exception as error:
        if os.environ.get('MMLT_DEBUG'):
            raise
        print(f'mmlt: error: {redact(_describe(error))}', file=sys.stderr)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0


class _RedactingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redact(message))


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def _describe(error: Exception) -> str:
    if isinstance(error, MmltError | OSError):
        # Torch hands on a loader worker's error only as text, with its traceback in front.
        return str(error).rpartition(f'{MmltError.__module__}.{MmltError.__name__}: ')[2].strip()
    return f'{type(error).__name__}: {error}\nSet MMLT_DEBUG=1 to see the traceback.'
