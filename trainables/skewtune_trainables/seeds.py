"""Seeds that follow from a purpose and a position, never from what ran before."""

import hashlib


def derive_seed(*parts: int | str) -> int:
    """A 32-bit seed, which NumPy, torch and scikit-learn all accept."""
    text = "/".join(map(str, parts))
    return int.from_bytes(hashlib.blake2s(text.encode(), digest_size=4).digest())
