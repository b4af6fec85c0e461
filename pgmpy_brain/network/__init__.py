"""From a graph and a table to a pgmpy network, its queries and its predictions."""
