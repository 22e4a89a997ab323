"""Searches a kernel's macros, template arguments, launch bounds and launch shapes for the quickest."""
