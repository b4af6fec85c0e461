"""The lesion map: a probability for every voxel, from a posterior over sets of shapes."""
