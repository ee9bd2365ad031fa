"""Models given by a formula and a table.

`syntax` and `terms` parse the text, `reading` and `learning` take what it needs from the data, and
`layout` and `design` make the matrix. For group terms, `bars` splits them off the text and
`grouping` learns their groups.
"""
