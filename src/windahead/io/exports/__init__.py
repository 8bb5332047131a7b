"""Reading an export: a file in any layout becomes rows with our names, our units and UTC, or a list of questions."""
