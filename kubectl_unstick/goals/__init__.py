"""One home for each thing that a command can aim at. model/goals.py has the table."""
