"""What guards every plan."""
