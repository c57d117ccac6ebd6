"""Reduces a table to its differences from another."""


def lines(base, table):
    """The lines that `base` lacks, then `without` and the names on those that only `base` has."""
    added = [line for line in table if not is_entry(line) or line not in base]
    dropped = [line.partition("(")[0] for line in base
               if line.startswith("prefix ") or is_entry(line) and line not in table]
    return [*(line for line in added if line), "", "without", *dropped]


def is_entry(line):
    return "(" in line and not line.startswith("#")
