"""The worker process of `bench` and `check`, on the CUDA emulator and the TensorRT mocks."""

import sys
from pathlib import Path

import pytest

from abc_edge import _cuda
from abc_edge.bench import isolation
from abc_edge.runtime.backends import cuda

if __name__ == "__main__":
    cuda.open_device = lambda: _cuda.Device(True)
    request = Path(sys.argv[1]).read_text()
    if "tensorrt" in request or "inspect_machine" in request:
        from tests.support.mock_gpu import install_mocks

        install_mocks(pytest.MonkeyPatch())
    if "check_training" in request:
        from abc_edge.training.detector import task

        # The validation would take longer than the few steps.
        task._VALIDATION_BATCH_COUNT = 1
    isolation.main()
