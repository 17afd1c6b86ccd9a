from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from threadpoolctl import threadpool_limits

from hsk_hf.inference.cores import sharing_cores


@pytest.mark.parametrize(("threads", "width", "share"), [(4, 128, 2), (1, 128, 1), (4, 512, 4)])
def test_a_narrow_model_leaves_cores_to_the_analyser(threads, width, share):
    torch.get_num_threads()  # A thread's first call sets its limit anew.
    with threadpool_limits(threads, "openmp"):
        with sharing_cores(width):
            assert torch.get_num_threads() == share
        assert torch.get_num_threads() == threads


def test_other_threads_keep_their_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        with sharing_cores(128), ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.get_num_threads).result() == 4
    finally:
        torch.set_num_threads(before)
