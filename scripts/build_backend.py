"""scikit-build-core, after the checks that JetPack needs. Python 3.6 must parse this file."""

import platform
import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(
        f"abc_edge needs Python 3.10 or later, got {platform.python_version()}. On JetPack 4 or 5 "
        "it runs on the CPU, in a container: see docs/guides/jetson.md"
    )

# In a venv with --system-site-packages, pip before 22.3 ranks the system's packages above the build
# requirements. JetPack 6 has pip 22.0.2, and a `packaging` that scikit-build-core cannot use.
sys.path.sort(key=lambda directory: "pip-build-env-" not in directory)

from scikit_build_core.build import *  # noqa: F403
