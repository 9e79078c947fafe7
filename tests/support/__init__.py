"""What the tests stand on: a real control plane, stuck states, and the plugin as a process."""
