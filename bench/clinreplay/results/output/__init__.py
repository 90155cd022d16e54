"""Leaderboards as tables, figures, data and exported folders."""
