"""Rows that are posted to the service: read, checked, stamped with their arrival, and added to the fleet folder."""
