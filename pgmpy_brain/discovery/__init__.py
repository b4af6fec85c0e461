"""The pgmpy plugin. It knows tables, and nothing of images."""
