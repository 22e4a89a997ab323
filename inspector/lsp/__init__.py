"""The language server: a third face of the workspace, beside the window and the command line."""
