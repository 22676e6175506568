"""Search on a random second-order Markov chain, whose best paths can be enumerated."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tiny import assert_close
from uvmt_jax.search import slots
from uvmt_jax.search.beam import Rules
from uvmt_jax.search.extensions import best_extensions
from uvmt_jax.tokens import END, PAD

WORDS, SIZE, LENGTH = (15, 16, 17), 18, 4
LIMITS = np.array([4, 3, 4, 2, 4, 0], np.int32)
SEED, ALPHA = st.integers(0, 2**20), st.sampled_from([0.0, 0.6, 2.0])


def chains(seed, words=WORDS):
    """Log-probabilities as [sentence, token before the last, last token, next token]."""
    logits = np.random.default_rng(seed).normal(0, 1.5, (len(LIMITS), SIZE, SIZE, SIZE))
    logits[..., [token for token in range(SIZE) if token not in (END, *words)]] = -1e9
    logits[:, END, END, END] = -1e9
    return (logits - np.log(np.exp(logits).sum(-1, keepdims=True))).astype(np.float32)


@functools.partial(jax.jit, static_argnums=0)
def search(width, chain, limits, alpha, wanted=1, placeholders=0, margin=np.inf):
    """In two slots, with rows for one full beam and one more hypothesis: so some must wait."""

    def step(chains, before, last, seating):
        return chains[seating.slot if seating else jnp.arange(len(chains)), before, last], last

    problem = slots.Problem(step, chain, jnp.array([END]), limits, limits * 0 + placeholders)
    return slots.search(
        problem, width, min(2, len(limits)), width + 1, LENGTH, Rules(alpha, margin, wanted)
    )


def score(chain, tokens, limit, alpha):
    path = [END, END, *tokens]
    total = sum(chain[tuple(path[i : i + 3])] for i in range(len(tokens)))
    return total / ((5 + min(len(tokens), limit // 2)) / 6) ** alpha


def unpadded(row):
    return [token for token in row.tolist() if token != PAD]


@given(SEED, ALPHA)
def test_a_wide_beam_equals_brute_force(seed, alpha):
    chain = chains(seed)
    found = jax.device_get(search(len(WORDS) ** (LENGTH - 1) * 2, chain, LIMITS, alpha, 5))
    for row, limit in enumerate(LIMITS[:-1]):
        paths = [[*p, END] for n in range(1, limit) for p in itertools.product(WORDS, repeat=n)]
        best = sorted(paths, key=lambda path: -score(chain[row], path, limit, alpha))[:5]
        assert [unpadded(tokens) for tokens in found.tokens[row, : len(best)]] == best
        scores = np.array([score(chain[row], path, limit, alpha) for path in best])
        assert_close(found.scores[row, : len(best)], scores)


@given(SEED, ALPHA)
def test_greedy_takes_the_likeliest_token_until_its_limit(seed, alpha):
    chain = chains(seed)
    found = jax.device_get(search(1, chain, LIMITS, alpha))
    for row, limit in enumerate(LIMITS[:-1]):
        path = []
        while len(path) < limit and END not in path:
            path.append(int(chain[row][tuple([END, END, *path][-2:])].argmax()))
        assert unpadded(found.tokens[row, 0]) == path
        assert found.finished[row, 0] == (END in path)
        assert_close(found.scores[row, 0], score(chain[row], path, limit, alpha))


@given(SEED, ALPHA)
def test_the_best_result_depends_on_neither_the_batch_nor_the_number_wanted(seed, alpha):
    together = search(2, chains(seed), LIMITS, alpha, 4)
    alone = search(2, chains(seed)[4:5], LIMITS[4:5], alpha, 1)
    assert together.tokens[4, 0].tolist() == alone.tokens[0, 0].tolist()


@given(SEED, ALPHA, st.sampled_from([0.0, 0.7, 2.0]))
def test_a_margin_equals_a_plain_beam_search_that_drops_those_behind(seed, alpha, margin):
    chain = chains(seed)
    found = jax.device_get(search(2, chain, LIMITS, alpha, 1, 0, margin))
    for row, limit in enumerate(LIMITS[:-1]):
        alive, stopped = [[]], []
        while alive:
            total = functools.partial(score, chain[row], limit=limit, alpha=0)
            grown = sorted(([*p, t] for p in alive for t in (END, *WORDS)), key=total)[::-1][:4]
            stopped += [path for path in grown if path[-1] == END or len(path) == limit]
            alive = [path for path in grown if path not in stopped][:2]
            alive = [path for path in alive if total(path) >= total(alive[0]) - margin]
        best = max(
            (p for p in stopped if p != [END]),
            key=lambda p: (p[-1] == END, score(chain[row], p, limit, alpha)),
        )
        assert unpadded(found.tokens[row, 0]) == best


def test_a_beam_that_never_ends_gives_its_best_unfinished_path():
    chain = chains(0)
    chain[..., END] = -np.inf
    found = jax.device_get(search(2, chain, LIMITS, 1.0))
    assert len(unpadded(found.tokens[1, 0])) == LIMITS[1]
    assert not found.finished[1, 0]


@given(SEED)
def test_the_sources_placeholders_are_used_once_at_most_and_no_others(seed):
    chain = chains(seed, (3, 4, 5, *WORDS))
    found = jax.device_get(search(2, chain, LIMITS, 1.0, 4, 1 << 3 | 1 << 5))
    tokens = found.tokens[found.scores > -1e3]
    assert [(tokens == token).sum(-1).max() for token in (3, 4, 5)] == [1, 0, 1]


@pytest.mark.parametrize("count", [1, 10])
def test_looking_inside_the_best_blocks_finds_the_best_tokens(count):
    random = np.random.default_rng(0)
    logits, so_far = random.normal(0, 2, (5, 7, 640)), random.normal(size=(7, 5))
    totals = np.asarray(jax.nn.log_softmax(logits)).swapaxes(0, 1) + so_far[..., None]
    best = np.argsort(-totals.reshape(7, -1))[:, :count]
    rows = np.arange(35).reshape(5, 7).T
    values, parent, token = jax.jit(best_extensions, static_argnums=3)(
        logits.reshape(35, -1), so_far, rows, count
    )
    assert (np.asarray(parent) * 640 + token == best).all()
    assert_close(values, np.take_along_axis(totals.reshape(7, -1), best, 1))
