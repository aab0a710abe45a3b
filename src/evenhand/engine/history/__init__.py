"""What a run knows of earlier ones: the tries, the held-out part, and the runs that are kept."""
