"""Slots: as node code holds them, and as `holdover store` reads and changes them."""
