"""Rust projects, whose packages Cargo manages."""
