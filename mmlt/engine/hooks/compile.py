"""Compiles the network when a run is long enough to repay it."""

import logging

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmlt.engine.distributed import model_of
from mmlt.registry import HOOKS

logger = logging.getLogger(__name__)


@HOOKS.register_module()
class CompileHook(Hook):
    """Puts the backbone and the neck through ``torch.compile`` for long runs on a GPU.

    The heads stay eager, because their shapes follow the number of boxes. So does any part that fails to
    compile, as all do where Triton is missing.

    Args:
        min_iters: Runs with fewer steps to go are not compiled.
    """

    def __init__(self, min_iters: int = 3000) -> None:
        self.min_iters = min_iters

    def before_train(self, runner: Runner) -> None:
        if torch.cuda.is_available() and runner.max_iters - runner.iter >= self.min_iters:
            logger.info('Compiling the network, so the first steps are slow.')
            torch._dynamo.config.suppress_errors = True
            model = model_of(runner)
            model.backbone.compile(dynamic=False)
            model.neck.compile(dynamic=False)
