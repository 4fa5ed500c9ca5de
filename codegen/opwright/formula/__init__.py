"""Formulas as graphs: parsed, typed, differentiated, inlined and evaluated."""
