"""``python -m mmlt``, which lets ``torchrun -m mmlt`` start any command."""

from mmlt.cli import main

raise SystemExit(main())
