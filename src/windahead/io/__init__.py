"""Bytes into tables: text, workbooks, stamps, numbers and units; exports; and the ledger of imports."""
