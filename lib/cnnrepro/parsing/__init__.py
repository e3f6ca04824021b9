"""Reading the text that users write: source files, YAML documents and the values of settings."""
