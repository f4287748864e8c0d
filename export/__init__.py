"""Export of artifacts, and verification and preparation of backends. It needs no PyTorch."""

from abc_edge.export.artifacts import export_model
from abc_edge.export.preparation import Preparation, prepare_backends
from abc_edge.export.verification import Verification, verify_backends

__all__ = ["Preparation", "Verification", "export_model", "prepare_backends", "verify_backends"]
