"""Speed and memory, beside the recipes. Run it with tests/benchmark."""
