"""Each way in which a user reaches graphfuse, as a job to time."""

from collections.abc import Callable, Iterator

# A job runs once and gives its milliseconds. It is valid until the next job is taken.
Jobs = Iterator[tuple[str, Callable[[], float]]]
