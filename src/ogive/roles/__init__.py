"""What each column is, from what it holds. This layer knows tables and arrays, and no files.

names        every list of usual headers and labels; a name only confirms what contents show
table        the roles, and the table of columns that every verb reads
items        which columns of a wide table are items
persons      the roles of the others, with `replicates`, `derived` and `values`
"""
