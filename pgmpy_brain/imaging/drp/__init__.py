"""Dynamic Recursive Partitioning: regions from the maps themselves, without an atlas."""
