"""A backend that is added to the registry, and the comparison that checks it."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from abc_edge import BackendError, Spotter
from abc_edge.export import verify_backends
from abc_edge.runtime.backends import registry
from abc_edge.runtime.backends.native import open_native
from tests.support.environment import SAMPLE, SAMPLE_TEXTS, get_texts, require_module


@pytest.fixture
def register(monkeypatch):
    """Register a backend "custom" that runs `mutate(model)` on the CPU."""

    def register_backend(mutate, needs_self_test=False):
        def open_custom(options):
            backend = open_native(replace(options, model=mutate(options.model)))
            backend.probe = lambda *_: {}
            return backend

        module = SimpleNamespace(open_custom=open_custom)
        monkeypatch.setitem(sys.modules, "abc_edge.runtime.backends.custom", module)
        entry = registry.BackendEntry("custom", "open_custom", needs_self_test=needs_self_test)
        monkeypatch.setitem(registry.BACKENDS, "custom", entry)

    return register_backend


def shift_one_bias(model):
    *layers, head = model.detector
    return replace(model, detector=(*layers, head.replace(bias=head.bias + 1)))


def test_one_entry_makes_a_backend_usable_and_verifiable(register):
    register(lambda model: model, needs_self_test=True)
    assert get_texts(Spotter(backend="custom")(SAMPLE)) == SAMPLE_TEXTS
    assert verify_backends(backends=["custom"]).passed


def test_faulty_backend_fails_verification_even_without_probes(register):
    register(shift_one_bias)
    verification = verify_backends(backends=["custom"])
    native, custom = verification.reports
    assert not verification.passed and not native.comparison.differences
    assert custom.matching_count == custom.word_count > 0
    assert [fault.location for fault in custom.comparison.faults] == ["detector output"]


def test_faulty_backend_fails_its_self_test_when_opened(register):
    register(shift_one_bias, needs_self_test=True)
    with pytest.raises(BackendError, match="fails its self-test at the detector output"):
        Spotter(backend="custom")


@pytest.mark.own_process
@pytest.mark.parametrize(("setting", "expected"), [(None, "1"), ("0", "0")])
def test_onnx_runtime_telemetry_is_disabled_before_it_loads(setting, expected):
    require_module("onnxruntime")
    # The import is refused, so that the case with telemetry enabled sends nothing.
    program = (
        "import os, sys\n"
        "def report(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime':\n"
        "        print(os.environ.get('ORT_DISABLE_TELEMETRY'), flush=True)\n"
        "        os._exit(0)\n"
        "sys.addaudithook(report)\n"
        "import abc_edge\n"
        "abc_edge.Spotter(backend='onnxruntime')"
    )
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    environment |= {"ORT_DISABLE_TELEMETRY": setting} if setting else {}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.strip() == expected
