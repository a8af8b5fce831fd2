"""`make chaos` plays 1,000 seeds; `make chaos SEEDS=17` plays one again, and `SEEDS=0-99` a range."""

import os

_FIRST, _, _LAST = os.environ.get("CHAOS_SEEDS", "0-15").partition("-")
SEEDS = range(int(_FIRST), int(_LAST or _FIRST) + 1)
