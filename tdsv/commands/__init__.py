"""Command lines: the `tdsv` command, and the programs behind steps/."""
