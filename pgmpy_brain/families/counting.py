"""Kernels that count subjects by joint state and sum a Dirichlet score over the cells.

A *cell* is the subjects who share a joint state of the parents. With N subjects in a cell, N_k of them in the
child's state k, it adds ``per_cell[N] + sum(per_count[N_k])``. Both kernels keep the cells of every prefix of the
last set, and rebuild only from the first member that differs.
"""

import numpy as np

from pgmpy_brain.compiled import count_bits, helper, kernel


@kernel
def pack(codes: np.ndarray, first_state: np.ndarray) -> np.ndarray:
    """Give each state of each variable a row of bits, one bit a subject."""
    bits = np.zeros((first_state[-1], (codes.shape[1] + 63) // 64), np.uint64)
    for variable in range(codes.shape[0]):
        for subject in range(codes.shape[1]):
            row = first_state[variable] + codes[variable, subject]
            bits[row, subject >> 6] |= np.uint64(1) << np.uint64(subject & 63)
    return bits


@helper
def _overlap(first: np.ndarray, row: int, second: np.ndarray, other: int) -> int:
    total = 0
    for word in range(first.shape[1]):
        total += count_bits(first[row, word] & second[other, word])
    return total


@helper
def _advance(family: np.ndarray, held: np.ndarray, candidates: np.ndarray, sets: np.ndarray, row: int) -> int:
    """Put the next set's variables in ``family``, and count the leading ones that stay."""
    kept = len(family)
    for place in range(len(family) - 1, -1, -1):
        variable = held[place] if place < len(held) else candidates[sets[row, place - len(held)]]
        if family[place] != variable:
            family[place] = variable
            kept = place
    return kept


@kernel
def score_by_bits(
    bits: np.ndarray,
    first_state: np.ndarray,
    max_cells: int,
    child: int,
    held: np.ndarray,
    candidates: np.ndarray,
    sets: np.ndarray,
    per_count: np.ndarray,
    per_cell: np.ndarray,
) -> np.ndarray:
    """Count by intersecting rows of bits, 64 subjects at a time. Needs at least one parent; best for few cells."""
    size = len(held) + sets.shape[1]
    r = first_state[child + 1] - first_state[child]
    # Each cell takes r rows, one for each state of the child. The cells of prefix i lie from start[i] to start[i + 1].
    members = np.empty((size * max_cells * r, bits.shape[1]), np.uint64)
    counts = np.empty(len(members), np.int64)
    start = np.zeros(size + 1, np.int64)
    family = np.full(size, -1, np.int64)
    rest = np.empty(r, np.int64)
    scores = np.empty(len(sets))
    for k in range(r):
        for word in range(bits.shape[1]):
            members[k, word] = bits[first_state[child] + k, word]
        counts[k] = _overlap(members, k, members, k)
    start[1] = r

    for row in range(len(sets)):
        for depth in range(_advance(family, held, candidates, sets, row), size - 1):
            end = start[depth + 1]
            for cell in range(start[depth], start[depth + 1], r):
                for state in range(first_state[family[depth]], first_state[family[depth] + 1]):
                    occupied = 0
                    for k in range(r):
                        for word in range(bits.shape[1]):
                            members[end + k, word] = members[cell + k, word] & bits[state, word]
                        counts[end + k] = _overlap(members, end + k, members, end + k)
                        occupied += counts[end + k]
                    if occupied:
                        end += r
            start[depth + 2] = end

        score = 0.0
        low, high = first_state[family[size - 1]], first_state[family[size - 1] + 1] - 1
        for cell in range(start[size - 1], start[size], r):
            if r == 2 and high == low + 1:  # The usual case, unrolled: it is three times as fast.
                a, b = _overlap(members, cell, bits, low), _overlap(members, cell + 1, bits, low)
                c, d = counts[cell] - a, counts[cell + 1] - b
                score += (per_count[a] + per_count[b] + per_cell[a + b]) + (
                    per_count[c] + per_count[d] + per_cell[c + d]
                )
                continue
            for k in range(r):
                rest[k] = counts[cell + k]
            for state in range(low, high + 1):
                total = 0
                for k in range(r):
                    count = rest[k] if state == high else _overlap(members, cell + k, bits, state)
                    rest[k] -= count
                    total += count
                    score += per_count[count]
                score += per_cell[total]
        scores[row] = score
    return scores


@kernel
def score_by_rows(
    codes: np.ndarray,
    first_state: np.ndarray,
    most_states: int,
    child: int,
    held: np.ndarray,
    candidates: np.ndarray,
    sets: np.ndarray,
    per_count: np.ndarray,
    per_cell: np.ndarray,
) -> np.ndarray:
    """Count by numbering each subject's cell. Its cost does not grow with the number of cells."""
    size, n = len(held) + sets.shape[1], codes.shape[1]
    r = first_state[child + 1] - first_state[child]
    cell_of = np.zeros((size + 1, n), np.int32)
    n_cells = np.full(size + 1, 1, np.int64)
    scratch = np.empty(n * most_states, np.int32)
    family = np.full(size, -1, np.int64)
    scores = np.empty(len(sets))
    for row in range(len(sets)):
        for depth in range(_advance(family, held, candidates, sets, row), size):
            parent = family[depth]
            width = first_state[parent + 1] - first_state[parent]
            scratch[: n_cells[depth] * width] = -1
            found = 0
            for subject in range(n):
                key = cell_of[depth, subject] * width + codes[parent, subject]
                if scratch[key] < 0:
                    scratch[key] = found
                    found += 1
                cell_of[depth + 1, subject] = scratch[key]
            n_cells[depth + 1] = found

        scratch[: n_cells[size] * r] = 0
        for subject in range(n):
            scratch[cell_of[size, subject] * r + codes[child, subject]] += 1
        score = 0.0
        for cell in range(n_cells[size]):
            total = 0
            for k in range(r):
                total += scratch[cell * r + k]
                score += per_count[scratch[cell * r + k]]
            score += per_cell[total]
        scores[row] = score
    return scores
