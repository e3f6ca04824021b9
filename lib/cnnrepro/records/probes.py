"""Compare probes, the numbers that identify what a recipe computes."""

from collections.abc import Sequence

import numpy as np

PROBE_TOLERANCE = 1e-6  # far above float64 rounding differences between platforms, far below any change of behaviour


def are_probes_close(probe: Sequence[float], reference: Sequence[float]) -> bool:
    """Return whether `probe` has the length of `reference`, and equals it within `PROBE_TOLERANCE`."""
    return len(probe) == len(reference) and bool(
        probe is reference or np.allclose(probe, reference, rtol=PROBE_TOLERANCE, atol=PROBE_TOLERANCE**2)
    )
