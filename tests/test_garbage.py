import gc

import pytest

from hsk_hf.cores import YOUNG_OBJECTS, raised_gc_threshold


def test_the_threshold_comes_back_after_an_error():
    usual = gc.get_threshold()
    with pytest.raises(KeyError), raised_gc_threshold():
        assert gc.get_threshold() == (YOUNG_OBJECTS, *usual[1:])
        raise KeyError
    assert gc.get_threshold() == usual


def test_the_threshold_comes_back_when_calls_end_out_of_order():
    usual, calls = gc.get_threshold(), [raised_gc_threshold(), raised_gc_threshold()]
    for call in calls:
        call.__enter__()
    for call in calls:
        call.__exit__(None, None, None)
    assert gc.get_threshold() == usual
