"""A cloud in, labels out. `tools/test.py`, the command and the Python API all come through here."""
