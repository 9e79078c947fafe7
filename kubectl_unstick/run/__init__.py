"""The one loop behind every writing command, and its journal. Only this package writes."""
