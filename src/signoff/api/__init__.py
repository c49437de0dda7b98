"""The Python API: start, resume, read and steer runs."""
