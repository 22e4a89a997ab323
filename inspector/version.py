"""The product's version, in a module that costs nothing to import."""

VERSION = "0.2.0"
