"""Flying many episodes: in processes that may die, here or on a cluster, into a store that is never stale."""
