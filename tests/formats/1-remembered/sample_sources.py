"""The services of this sample's templates. Each goes on from its cursor."""

import os


def _up_to(ctx, last):
    cursor = ctx.store.private("last", "taskTemplate")
    for number in range((cursor.get() or 0) + 1, last + 1):
        yield number
        cursor.set(number)


def orders(ctx):
    yield from _up_to(ctx, 3)
    if ctx.configuration["fails"] and not os.environ.get("SAMPLE_LATER"):
        ctx.abort("the line went down")


def payments(ctx):
    yield from _up_to(ctx, 3 if os.environ.get("SAMPLE_LATER") else 0)
