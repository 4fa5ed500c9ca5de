"""Runs a catalogue's properties on another implementation, and says where that differs."""
