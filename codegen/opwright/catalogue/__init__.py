"""From the text of a catalogue to its frozen model."""
