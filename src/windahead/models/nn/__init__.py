"""What networks share: layers, random numbers, and the one trainer."""
