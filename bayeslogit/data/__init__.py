"""Files to frames, and frames to the rows that the core sums over.

A row goes one way: `io` reads it into a frame; `frames` and `columns` give it types; `usable`
keeps it if it is usable; a `Design`, from `formula` or `arrays`, and the `Outcome` encode it; and
a `Dataset` hands it to the core. `training` runs these steps for the rows to be fitted, and
`held_out` for new ones.
"""
