"""Lets a config anywhere inherit a shipped one: ``_base_ = 'mmlt::fairmot_gs_mot20.py'``."""

from mmengine.config import Config

from mmlt.core.shipped import PREFIX, shipped_config


def allow_inheritance() -> None:
    """Teach `Config` the prefix ``mmlt::``, which it would refuse. All other paths go where they did.

    MMEngine's public table of packages does not serve: it insists on a folder in the path and a model index.
    """
    locate = Config._get_cfg_path

    def locate_base(base: str, filename: str) -> tuple[str, str | None]:
        # No scope is stamped on what is inherited, since each shipped config sets its default scope.
        return (str(shipped_config(base)), None) if base.startswith(PREFIX) else locate(base, filename)

    Config._get_cfg_path = staticmethod(locate_base)
