"""Towers, wires and clearances, from classified points."""
