"""One module per output, each a view of the model that is handed to a template."""
