"""The environment of the processes that train, here and on a cluster."""

WORKER_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Each step frees large tensors and asks for them again. Without these, the system takes the
    # pages back and maps them anew every time, which can be half of a wide network's time.
    "THP_MEM_ALLOC_ENABLE": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
