"""The policy's mathematics against enumeration."""

import itertools
import math

import pytest
import torch

from hsk_hf.model.segmentations import Segmentations
from hsk_hf.training import objectives

WIDTH = 6
CASES = pytest.mark.parametrize(
    ("length", "reach"), [(1, 3), (2, 1), (4, 6), (5, 2), (6, 3), (6, 6)]
)


def random_policy(length, reach, seed=0):
    logits = 1.5 * torch.randn(1, WIDTH, reach, generator=torch.Generator().manual_seed(seed))
    return Segmentations(logits.requires_grad_(), torch.tensor([length]))


def enumerate_cuts(policy):
    """Every segmentation and its probability, by taking the actions one at a time."""
    length, reach = int(policy.lengths), policy.logits.shape[-1]
    cuts, chances = [], []
    for actions in itertools.product([False, True], repeat=length - 1):
        chance, start = policy.logits.new_ones(()), 0
        for at, action in enumerate([*actions, True]):
            extent = min(at - start, reach - 1)
            forced = at == length - 1 or extent == reach - 1
            end = 1.0 if forced else policy.logits[0, start, extent].sigmoid()
            chance = chance * (end if action else 1 - end)
            start = at + 1 if action else start
        cuts.append([[*actions, True] + [False] * (WIDTH - length)])
        chances.append(chance)
    return torch.tensor(cuts), torch.stack(chances)


@CASES
def test_probabilities_match_the_actions_and_sum_to_one(length, reach):
    policy = random_policy(length, reach)
    cuts, chances = enumerate_cuts(policy)
    found = policy.log_prob(cuts).sum((1, 2)).exp()
    torch.testing.assert_close(found, chances)
    assert found.sum().item() == pytest.approx(1)


@CASES
def test_decoding_finds_the_most_probable_cuts(length, reach):
    for seed in range(20):
        policy = random_policy(length, reach, seed)
        cuts, chances = enumerate_cuts(policy)
        assert torch.equal(policy.argmax(), cuts[chances.argmax()])


@CASES
def test_entropy_kl_and_count(length, reach):
    policy, other = random_policy(length, reach), random_policy(length, reach, seed=1)
    (cuts, p), (_, q) = enumerate_cuts(policy), enumerate_cuts(other)
    torch.testing.assert_close(policy.entropy()[0], -torch.xlogy(p, p).sum())
    torch.testing.assert_close(policy.kl(other)[0], (torch.xlogy(p, p) - torch.xlogy(p, q)).sum())
    torch.testing.assert_close(policy.mean_count()[0], (p * cuts.sum((1, 2))).sum())


@CASES
def test_samples_follow_the_distribution(length, reach):
    torch.manual_seed(0)
    policy = random_policy(length, reach)
    cuts, chances = enumerate_cuts(policy)
    shares = (policy.sample(20_000)[:, None] == cuts).all(-1).float().mean((0, 2))
    torch.testing.assert_close(shares, chances, atol=0.012, rtol=0)
    assert shares[chances > 0].sum().item() == pytest.approx(1)


@pytest.mark.parametrize("rollouts", [1, 2, 4])
def test_the_sampled_gradient_matches_the_exact_one(rollouts):
    torch.manual_seed(0)
    policy = random_policy(5, 3)
    cuts, chances = enumerate_cuts(policy)
    worth = torch.randn(WIDTH)

    def reward(ends):
        return 3 + (ends * worth).sum(-1).sin()

    (exact,) = torch.autograd.grad(-(chances * reward(cuts)[:, 0]).sum(), policy.logits)
    sampled = policy.sample(200_000)
    rewards, log_probs = reward(sampled), policy.log_prob(sampled).sum(-1)
    loss = objectives.reinforce(rewards.view(rollouts, -1), log_probs.view(rollouts, -1))
    (estimate,) = torch.autograd.grad(loss, policy.logits)
    assert exact.abs().max() > 0.05
    torch.testing.assert_close(estimate, exact, atol=0.004, rtol=0)


@pytest.mark.parametrize("target", [0.1, 0.29, 0.45, 0.9])
def test_the_length_reward_peaks_at_the_target(target):
    ratios = torch.linspace(0.01, 1, 991, dtype=torch.double)
    assert ratios[objectives.length_reward(ratios, target).argmax()].item() == pytest.approx(target)


def test_the_length_reward_is_the_papers_with_its_sign_turned():
    x = torch.tensor([0.2, 0.5])
    found = objectives.length_reward(x, math.sqrt(0.1 / 1.2))
    torch.testing.assert_close(found, -(1.2 * x + 0.1 / x))


def test_what_training_needs_never_reads_a_value_on_the_host():
    """Meta tensors hold no values, so whatever would make a GPU wait fails on them."""
    with torch.device("meta"):
        policy = Segmentations(torch.empty(2, WIDTH, 3), torch.empty(2, dtype=torch.long))
    assert policy.log_prob(policy.sample(4)).shape == (4, 2, WIDTH)
    assert policy.entropy().shape == policy.kl(policy).shape == (2,)
