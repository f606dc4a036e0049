"""What a running job shares with its machine: threads, memory, files and progress."""
