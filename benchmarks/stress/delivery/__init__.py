"""Drawn templates are run through failures, stops and kills, and every message has to arrive."""
