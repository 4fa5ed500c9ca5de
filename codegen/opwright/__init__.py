"""Opwright: describe a tensor op once, and generate everything else."""
