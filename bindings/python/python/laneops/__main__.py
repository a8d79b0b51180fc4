"""`python -m laneops`: the commands of `laneops-perf`, for the installed package."""

import signal
import sys

from . import _laneops

# The commands run in Rust, which would not notice Python's own handler.
signal.signal(signal.SIGINT, signal.SIG_DFL)
if sys.argv[1:2] == ["probe"]:
    _laneops._probe(sys.argv[2:])
else:
    sys.exit(_laneops._perf(["python -m laneops", *sys.argv[1:]], sys.executable))
