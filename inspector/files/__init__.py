"""Users' text, stored documents, outputs and paths."""
