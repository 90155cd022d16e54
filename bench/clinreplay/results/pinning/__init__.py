"""Pinned traces, their manifest and their golden results."""
