"""One module per sub-command, each with ``add_arguments(parser)`` and ``run(args)``.

``run`` imports what it needs, so that ``--help`` stays instant.
"""
