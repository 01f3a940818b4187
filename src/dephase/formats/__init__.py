"""Files that dephase reads and writes."""
