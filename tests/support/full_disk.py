"""A real write failure, without a full disk."""

import resource
from contextlib import contextmanager


@contextmanager
def limit_file_size(byte_count):
    """Make writes past `byte_count` fail with EFBIG. Python ignores the SIGXFSZ signal."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
