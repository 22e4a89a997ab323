"""Results as text, tables and files, for every face."""
