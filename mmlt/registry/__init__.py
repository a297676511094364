"""The ``mmlt`` registry scope. Each location is imported on first use.

Importing this also readies OpenMMLab for mmlt. Whatever worked in the process before works as it did.
"""

import mmengine.registry as root
from mmengine.registry import Registry

from mmlt.core.libraries import configure_libraries
from mmlt.ops.mmcv_lite import stand_in_for_compiled_ops
from mmlt.registry.inheritance import allow_inheritance
from mmlt.registry.versions import check_mmcv, restore_find_loader

configure_libraries()
check_mmcv()
restore_find_loader()
stand_in_for_compiled_ops()
allow_inheritance()


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope='mmlt', locations=[f'mmlt.{location}'])


DATASETS = _child(root.DATASETS, 'datasets')
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, 'datasets')
FUNCTIONS = _child(root.FUNCTIONS, 'datasets')
TRANSFORMS = _child(root.TRANSFORMS, 'datasets')

MODELS = _child(root.MODELS, 'models')
TASK_UTILS = _child(root.TASK_UTILS, 'models')
WEIGHT_INITIALIZERS = _child(root.WEIGHT_INITIALIZERS, 'models')

EVALUATOR = _child(root.EVALUATOR, 'evaluation')
METRICS = _child(root.METRICS, 'evaluation')

HOOKS = _child(root.HOOKS, 'engine')
LOG_PROCESSORS = _child(root.LOG_PROCESSORS, 'engine')
LOOPS = _child(root.LOOPS, 'engine')
MODEL_WRAPPERS = _child(root.MODEL_WRAPPERS, 'engine')
OPTIMIZERS = _child(root.OPTIMIZERS, 'engine')
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, 'engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, 'engine')
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, 'engine')
RUNNERS = _child(root.RUNNERS, 'engine')
VISBACKENDS = _child(root.VISBACKENDS, 'engine')
VISUALIZERS = _child(root.VISUALIZERS, 'engine')
