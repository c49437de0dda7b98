"""Audits: from a random sample of a table's cells, a bound on the share that is wrong.

`statistics` sizes the sample, `table` lists the cells and draws it, `progress` works out from the
marks how an audit stands, and `report` puts that in words. No event holds an audit's outcome.
"""
