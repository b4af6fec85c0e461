"""White-matter bundles, and the share of each that a lesion cuts."""
