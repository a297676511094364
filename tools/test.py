"""OpenMMLab's entry point for ``mmlt test``, with the same options."""

import sys

from mmlt.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
