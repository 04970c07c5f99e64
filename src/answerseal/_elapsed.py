"""A clock for the age of keys: it is never set back, and it runs on while the machine sleeps.

`time.monotonic` stops in sleep on Linux and macOS. By that clock, a laptop that woke after a week
would take its keys for fresh, and miss a revocation.
"""

import sys
import time
from functools import partial

if sys.platform == "linux":
    elapsed = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
elif sys.platform == "darwin":
    elapsed = partial(time.clock_gettime, time.CLOCK_MONOTONIC_RAW)
else:
    elapsed = time.monotonic
