from tests.backends.layers import run

__all__ = ["run"]
