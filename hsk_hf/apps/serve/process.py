"""Settings that keep a long request from holding up short ones, and from holding on to memory."""

import ctypes
import gc
import platform
import sys

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
M_MMAP_THRESHOLD, PR_SET_TIMERSLACK = -3, 29  # From malloc.h and prctl.h.


def tune_process() -> None:
    # A thread gives up the GIL at each of torch's operations, and would wait 5 ms to get it back.
    # Its wait starts anew whenever the holder lets go for an instant, as `regex` does for each
    # word, so the wait must be shorter than a word takes. Linux would add 50 µs to it.
    sys.setswitchinterval(5e-6)
    if _GLIBC:
        _GLIBC.prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(1), 0, 0, 0)
    # A full collection amid a long text stops all threads for seconds, so it waits for its end.
    gc.freeze()
    gc.set_threshold(5_000, 5, 5_000)
    if _GLIBC:  # It would keep the tensors that each thread has freed.
        _GLIBC.mallopt(M_MMAP_THRESHOLD, 1 << 20)


def release_memory() -> None:
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
