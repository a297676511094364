"""OpenMMLab's entry point for ``mmlt train``, with the same options."""

import sys

from mmlt.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
