"""Many files, labelled as one survey. A tile is one of those files.

`plan` says where each tile goes, `measure` reads it once, `neighbours` finds those beside it,
`job` labels it, and `run` does all that: here, as one of any number of ranks, or on a cluster.
"""
