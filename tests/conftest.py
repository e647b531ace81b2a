"""What all tests share."""

from hypothesis import settings

# No deadline: the first example of a kernel compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
