"""The sizes beyond which a job is taken for a mistake. docs/limits.md lists them for users."""

MAX_PIPELINE_BYTES = 1_000_000
MAX_PIPELINE_VALUES = 200_000  # with every alias written out
MAX_NESTING = 32

MIN_STEP_SECONDS = 60
MAX_STEP_LENGTHS = 32
MAX_DURATION_YEARS = 200
MAX_LATENCY_YEARS = 30  # delays are stored as 32-bit seconds
MAX_HORIZON = 5_000
MAX_LOOKBACK = 20_000

FIRST_YEAR, LAST_YEAR = 1700, 2250  # within what nanosecond timestamps can hold
MAX_GAP_YEARS = 30
MAX_LEAD_YEARS = 2  # of a weather forecast
MAX_STEPS = 5_000_000
MAX_STATIONS = 50_000
MAX_VARIABLES = 500
MAX_STATION_VALUES = 20_000_000_000
MAX_GRID_VALUES = 100_000_000_000
MAX_VALUES_PER_BLOCK = 100_000_000
SPARE_DISK_BYTES = 50_000_000
