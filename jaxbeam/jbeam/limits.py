"""The largest input that loading accepts. Each limit is far above what a real vehicle needs."""

MEGABYTE = 1 << 20

FILE_BYTES = 16 * MEGABYTE  # one .jbeam, .pc or included file
VEHICLE_BYTES = 64 * MEGABYTE  # a vehicle's own .jbeam files together
COMMON_BYTES = 512 * MEGABYTE  # the common .jbeam files together
FILES = 100_000
ZIP_BYTES = 16_384 * MEGABYTE
ZIP_RATIO = 100  # of unpacked to packed size, once a zip unpacks to more than VEHICLE_BYTES
NESTING = 64  # of brackets, of expressions and of components
SLOT_DEPTH = 50
PARTS = 5_000
INCLUDES = 1_000
ROWS = 500_000
KEYS = 1_000  # that reach one row
VALUES = 10_000_000  # in all rows, with their modifiers
SUBSTITUTIONS = 1_000_000  # steps spent on variables, expressions and components
EXPRESSION_LENGTH = 10_000
WHEELS = 100
RAYS = 100
WARNINGS = 200
