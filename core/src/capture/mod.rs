//! Recording: opens events, runs or attaches to a workload, drains, unwinds and writes.
