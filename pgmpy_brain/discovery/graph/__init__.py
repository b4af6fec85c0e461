"""The graph of variables that may be both parents and children: summed exactly if small, else sampled."""
