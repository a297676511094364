"""Weight averaging for models with Re-ID heads."""

from typing import Any

from mmengine.hooks import EMAHook

from mmlt.registry import HOOKS


@HOOKS.register_module()
class StateEMAHook(EMAHook):
    """MMEngine's hook, averaging and swapping exactly what a checkpoint holds.

    The stock hook also pairs up unsaved buffers, which fails for those that a Re-ID head sizes from the data.

    Args:
        **kwargs: As for ``EMAHook``.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(update_buffers=True, **kwargs)

    def _swap_ema_parameters(self) -> None:
        averaged = self.ema_model.module.state_dict()
        for name, live in self.src_model.state_dict().items():
            held = live.clone()
            live.copy_(averaged[name])
            averaged[name].copy_(held)
