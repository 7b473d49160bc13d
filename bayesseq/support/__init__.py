"""What any program needs: errors, notes, progress, threads, devices and safe files."""
