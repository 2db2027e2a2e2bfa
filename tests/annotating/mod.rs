//! `annotate`, and skid.
