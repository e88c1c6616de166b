"""Scores, pictures and web pages."""
