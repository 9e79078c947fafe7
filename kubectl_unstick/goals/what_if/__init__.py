"""`what-if`: the checks and the fallout rules, asked as if something had been done."""
