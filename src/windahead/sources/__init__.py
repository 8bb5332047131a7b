"""Foreign files and Open-Meteo into a fleet folder."""
