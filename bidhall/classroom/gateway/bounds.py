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
OUTPUT_SHARE = 0.25
"""Of the quota that is free, for one call's output. The rest stays for the student's other calls."""
SHORT_OUTPUT_TOKENS = 2048
"""No limit is lowered below this for the sake of other calls."""
LEAST_OUTPUT_TOKENS = 256
"""No limit is lowered below this at all."""

QUOTA_TOKENS = 1_000_000
QUOTA_DOLLARS = 5
"""Each student's quota, until the instructor sets another."""
