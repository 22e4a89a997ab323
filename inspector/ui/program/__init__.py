"""Run Program: the editor's file as a whole program, on a simulated card."""
