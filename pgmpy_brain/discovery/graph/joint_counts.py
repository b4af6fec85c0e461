"""Sums over the occupied cells of every set of variables of one size.

A score of counts is such a sum over a family, less one over its parents. Each member of a set takes its turn as the
child, so counting the set once for all of them divides the work by its size.
"""

import numpy as np

from pgmpy_brain.compiled import count_bits, helper, kernel


@kernel
def look_up(
    families: np.ndarray,
    parents: np.ndarray,
    binomials: np.ndarray,
    child: int,
    candidates: np.ndarray,
    sets: np.ndarray,
) -> np.ndarray:
    """Give each set's family's sum less its own, from sums in colexicographic order."""
    scores, size = np.empty(len(sets)), sets.shape[1]
    for row in range(len(sets)):
        with_child, without, below_child = 0, 0, 0
        for place in range(size):
            member, lower = candidates[np.uint16(sets[row, place])], 0
            for other in range(size):
                lower += candidates[np.uint16(sets[row, other])] < member
            without += binomials[np.uint64(member), np.uint64(lower + 1)]
            with_child += binomials[np.uint64(member), np.uint64(lower + 1 + (child < member))]
            below_child += member < child
        scores[row] = families[with_child + binomials[child, below_child + 1]] - parents[without]
    return scores


@kernel
def sum_over_cells(
    bits: np.ndarray, first_state: np.ndarray, prefixes: np.ndarray, kinds: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """Give the sum of ``terms[kind, count]`` over the cells of each set that adds a lower variable to a prefix.

    ``bits`` is words x states, with a bit for each subject, and ``kinds`` has an entry for each set. A cell is kept as
    its words that are not zero, so the work never grows past the number of subjects.
    """
    n_words, depth = len(bits), prefixes.shape[1]
    room = 64 * n_words + 2
    # For each length of a prefix: its cells' members, the words that those lie in, and where each cell starts.
    members, words = np.empty((depth + 1, room), np.uint64), np.empty((depth + 1, room), np.uint32)
    starts, n_cells = np.zeros((depth + 1, room), np.uint32), np.ones(depth + 1, np.int64)
    for word in range(n_words):
        members[0, word], words[0, word] = ~np.uint64(0), word
    starts[0, 1] = n_words
    counts, offsets = np.zeros(bits.shape[1], np.uint64), np.empty(bits.shape[1], np.uint64)
    by_state, flat = np.empty(bits.shape[1]), terms.ravel()
    sums, done = np.zeros(len(kinds)), 0
    for row in range(len(prefixes)):
        kept = 0
        while row and kept < depth and prefixes[row, kept] == prefixes[row - 1, kept]:
            kept += 1
        for level in range(kept, depth):
            low, high = first_state[prefixes[row, level]], first_state[prefixes[row, level] + 1]
            n_cells[level + 1] = _split(bits, low, high, members, words, starts, level, n_cells[level])
        n_last = prefixes[row, depth - 1]
        n_states = first_state[n_last]
        for last in range(n_last):
            for state in range(first_state[last], first_state[last + 1]):
                offsets[state], by_state[state] = kinds[done + last] * terms.shape[1], 0.0
        for cell in range(n_cells[depth]):
            for entry in range(starts[depth, cell], starts[depth, cell + 1]):
                mask, own = members[depth, entry], bits[words[depth, entry]]
                for state in range(n_states):
                    counts[state] += np.uint64(count_bits(mask & own[state]))
            for state in range(n_states):
                by_state[state] += flat[offsets[state] + counts[state]]
                counts[state] = 0
        for last in range(n_last):
            for state in range(first_state[last], first_state[last + 1]):
                sums[done + last] += by_state[state]
        done += n_last
    return sums


@helper
def _split(
    bits: np.ndarray,
    low: int,
    high: int,
    members: np.ndarray,
    words: np.ndarray,
    starts: np.ndarray,
    level: int,
    n_cells: int,
) -> np.int64:
    """Split a level's cells by the states from ``low`` to ``high`` into the next level, and count the new cells."""
    end, found, deeper = np.uint64(0), np.uint64(0), np.uint64(level + 1)
    for cell in range(n_cells):
        for state in range(np.uint64(low), np.uint64(high)):
            began = end
            for entry in range(starts[level, cell], starts[level, cell + 1]):
                word = words[level, entry]
                part = members[level, entry] & bits[word, state]
                members[deeper, end], words[deeper, end] = part, word
                end += np.uint64(part != 0)
            found += np.uint64(end > began)
            starts[deeper, found] = end
    return np.int64(found)
