"""The base of the OpenVINO operators that mmlt computes itself."""

from typing import Any

from mmlt.inference.engines.openvino import ov


class Operator(ov.Op):
    """A subclass adds ``validate_and_infer_types`` and ``evaluate``. All that it needs comes as inputs."""

    def __init__(self, inputs: Any = None) -> None:
        super().__init__(self, inputs)

    def clone_with_new_inputs(self, inputs: Any) -> 'Operator':
        return type(self)(inputs)

    def visit_attributes(self, visitor: Any) -> bool:
        return True

    def has_evaluate(self) -> bool:
        return True
