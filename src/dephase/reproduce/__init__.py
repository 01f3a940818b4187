"""The figures and tables of the two papers that dephase implements, computed afresh beside the printed values."""
