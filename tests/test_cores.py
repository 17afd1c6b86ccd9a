import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from threadpoolctl import threadpool_limits

from hsk_hf.cores import side_by_side, using_threads


@pytest.mark.parametrize(
    ("threads", "width", "beside_analyzer", "workers", "share"),
    [
        (2, 128, False, 2, 1),
        (8, 128, False, 4, 2),
        (4, 128, True, 2, 1),
        (1, 128, True, 1, 1),
        (4, 512, True, 1, 4),
    ],
)
def test_chunks_share_the_cores_and_keep_their_order(
    threads, width, beside_analyzer, workers, share
):
    together = threading.Barrier(workers, timeout=30)

    def work(number):
        together.wait()
        return number, torch.get_num_threads(), threading.get_ident()

    torch.get_num_threads()  # A thread's first call sets its limit anew.
    with threadpool_limits(threads, "openmp"):
        found = list(side_by_side(work, iter(range(12)), width, beside_analyzer))
        assert torch.get_num_threads() == threads
    assert [one[:2] for one in found] == [(number, share) for number in range(12)]
    assert len({one[2] for one in found}) == workers


def test_other_threads_keep_their_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        with using_threads(2), ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.get_num_threads).result() == 4
    finally:
        torch.set_num_threads(before)
