"""Scans as they leave the scanner, brought to a template by ANTs' programs."""
