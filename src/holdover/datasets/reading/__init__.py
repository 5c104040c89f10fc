"""Turning the files, frames and objects that users bring into typed rows."""
