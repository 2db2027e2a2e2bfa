//! The recorder, on awkward targets and under awkward conditions.
