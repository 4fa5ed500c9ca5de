"""The HTML reference: the Markdown pages, with typeset formulas, plots and measured errors."""
