"""Work that needs a process of its own. A fork spares it the ten seconds of importing torch and OpenMMLab."""

import multiprocessing
import os
import subprocess
from unittest.mock import patch

import torch.distributed.run

from tests.conftest import REPO


def in_a_fork(work, *arguments):
    """Call ``work`` in a copy of this process, and return its exit status. ``capfd`` has what it printed."""
    process = multiprocessing.get_context('fork').Process(target=work, args=arguments)
    process.start()
    process.join(timeout=300)
    process.kill()  # if it hangs
    return process.exitcode


def torchrun_arguments(script, *words):
    """What a script in ``tools/`` would pass to torchrun."""
    command = 'bash', REPO / 'tools' / script, *map(str, words)
    printed = subprocess.check_output(command, env=os.environ | {'PYTHON': 'echo'}, text=True).split()
    return printed[printed.index('torch.distributed.run') + 1 :]


def launch(script, *words):
    """Run a script in ``tools/`` under the real torchrun, which forks its ranks, and return the status."""
    arguments = torchrun_arguments(script, *words)
    module = arguments.index('-m')
    assert arguments[module + 1] == 'mmlt'
    arguments[module : module + 2] = '--start-method=fork', '--run-path', str(REPO / 'mmlt' / '__main__.py')
    # To name itself in its log, the rendezvous searches every imported module, which here takes seconds.
    with patch('torch.distributed.elastic.rendezvous.dynamic_rendezvous.get_method_name', str):
        return in_a_fork(torch.distributed.run.main, arguments)
