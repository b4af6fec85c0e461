"""Scans as they leave the scanner, brought to a template by ANTs.

ANTs runs in processes of its own (`worker`, `alignment`, `tissues`), each under a `guard`.
Nothing else here needs antspyx.
"""
