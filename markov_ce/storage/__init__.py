"""Solutions and runs on disk. docs/formats.md describes what is written."""
