//! `report` and its kin.
