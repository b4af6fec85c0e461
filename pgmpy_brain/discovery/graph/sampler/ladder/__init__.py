"""Replica exchange over layerings, which carries a chain between the modes of a posterior.

A graph has one *layering*, or ordered partition: its nodes without parents, then those whose parents are all placed,
and so on. The weight of all graphs with a given layering is a product over nodes (Kuipers and Moffa 2017), and is far
smoother than that of one graph. A ladder holds layerings under falling powers of a quick approximation to that weight.
Its coldest one is offered to the chain, by a Metropolis step that uses the exact weight, so the approximation can cost
time but adds no bias.
"""
