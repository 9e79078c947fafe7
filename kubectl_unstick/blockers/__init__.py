"""What can hold an object of any kind."""
