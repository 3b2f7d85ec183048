"""Every bound of the model gateway, in one place."""

REQUEST_BYTES = 1024 * 1024
REQUEST_SECONDS = 30
"""For a request's body to arrive."""
REQUEST_BRACKETS = 50_000
"""Opening ones, even in text. They can be counted at once, and it is objects and arrays that are slow to check."""
READING_SHARE = 0.05
"""Of the hub's time, for reading one student's requests."""
CALLS_AT_ONCE = 8
"""For each student, on each hub."""
ANSWER_BYTES = 8 * 1024 * 1024
"""Of a whole answer, or of one event in a stream."""
CALL_SECONDS = 600
"""As long as the SDKs wait."""
HOLD_SECONDS = CALL_SECONDS + 60
"""A reservation older than this has lost its hub."""
OUTPUT_TOKENS = 1_000_000
UNSTATED_OUTPUT_TOKENS = (4096, 2048, 1024, 512, 256)
"""A request that sets no limit gets the first of these that the quota allows."""

QUOTA_TOKENS = 1_000_000
QUOTA_DOLLARS = 5
"""Each student's quota, until the instructor sets another."""
