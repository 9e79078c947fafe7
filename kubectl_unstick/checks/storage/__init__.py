"""Claims, volumes and attachments."""
