"""Pictures of what a run showed: a race, a deadlock, and one warp's access to memory."""

from inspector.ui.evidence.view import EvidenceView

__all__ = ["EvidenceView"]
