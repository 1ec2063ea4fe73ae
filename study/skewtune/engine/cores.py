"""How much of this machine a study may use."""

from joblib import cpu_count


def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    return int(cpu_count())
