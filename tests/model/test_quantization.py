"""The 8-bit layers against the 32-bit ones, and the copies of weights that kernels keep."""

import pytest
import torch
from torch.nn import functional

from hsk_hf.inference import classify
from hsk_hf.model import quantization
from hsk_hf.model.packing import Groups
from hsk_hf.model.quantization import QuantizableLinear, product_in_8_bits, set_input_ranges
from hsk_hf.model.recurrence import BiLSTM
from hsk_hf.saving.loading import load
from tests.helpers import FIXTURES, TEXTS

needs_kernel = pytest.mark.skipif(not quantization.has_8_bit_kernel(), reason="no 8-bit kernel")


@needs_kernel
def test_the_product_is_that_of_the_rounded_numbers_and_never_overflows():
    torch.manual_seed(0)
    weight, bias, inputs = torch.randn(9, 70), torch.randn(9), torch.randn(5, 70)
    weight[0], inputs[0], inputs[1, 0] = 1, 2, 50  # The largest sums, and a value out of range.
    steps = weight.abs().amax(1, keepdim=True) / 63
    rounded = (inputs * 127 / 2).round().clamp(-128, 127) * 2 / 127
    expected = functional.linear(rounded, (weight / steps).round() * steps, bias)
    product = product_in_8_bits(2, weight, bias)
    torch.testing.assert_close(product(inputs), expected, rtol=1e-5, atol=1e-4)


@needs_kernel
@torch.no_grad()
def test_an_lstm_in_8_bits_is_near_its_own_32_and_reads_each_group_alone():
    torch.manual_seed(0)
    sizes = [3, 1, 40, 5]
    layer, items, groups = BiLSTM(32, 32), torch.randn(49, 32), Groups.of_sizes(torch.tensor(sizes))
    exact = layer(items, groups)
    layer.input_range = 4
    rounded = layer(items, groups)
    assert 1e-4 < (rounded - exact).abs().max() < 0.03
    alone = [layer(x, Groups.of_sizes(torch.tensor([len(x)]))) for x in items.split(sizes)]
    torch.testing.assert_close(rounded, torch.cat(alone), rtol=0, atol=1e-6)


def test_a_layer_keeps_32_bits_where_it_learns_or_has_no_kernel(monkeypatch):
    layer, inputs = QuantizableLinear(8, 4), torch.randn(3, 8)
    exact = layer(inputs)
    layer.input_range = 4
    assert layer(inputs).equal(exact)
    monkeypatch.setattr(quantization, "has_8_bit_kernel", lambda: False)
    with torch.no_grad():
        assert layer(inputs).equal(exact)


@pytest.mark.parametrize("change", ["loading", "writing to data"])
def test_a_change_of_the_weights_reaches_the_kernels(change):
    torch.manual_seed(0)
    layer, other = BiLSTM(6, 4).requires_grad_(change != "loading"), BiLSTM(6, 4)
    inputs = torch.randn(5, 6), Groups.of_sizes(torch.tensor([5]))
    with torch.no_grad():
        layer(*inputs)
        if change == "loading":
            layer.load_state_dict(other.state_dict())
        else:
            for ours, theirs in zip(layer.parameters(), other.parameters(), strict=True):
                ours.data.copy_(theirs)
        torch.testing.assert_close(layer(*inputs), other(*inputs))


def scores_of(model, tokenizer, **options):
    return torch.tensor(
        [[*x.scores.values()] for x in classify(model, tokenizer, TEXTS, **options)]
    )


@needs_kernel
def test_a_new_model_takes_8_bits_and_its_answers_do_not_depend_on_the_batch(trained):
    model, tokenizer = load(trained)
    together = scores_of(model, tokenizer)
    torch.testing.assert_close(scores_of(model, tokenizer, batch_size=1), together)
    set_input_ranges(model.hsk, None)
    assert 1e-5 < (scores_of(model, tokenizer) - together).abs().max() < 0.05


def test_a_model_of_an_earlier_release_keeps_32_bits():
    model, _ = load(FIXTURES / "format-3-single-label")
    layers = [x for x in model.modules() if isinstance(x, quantization.Quantizable)]
    assert layers and not any(layer.input_range for layer in layers)
