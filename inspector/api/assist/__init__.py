"""Completion, hover and go-to-definition, for the window's editor and the language server alike."""
