"""What learning reads and keeps."""
