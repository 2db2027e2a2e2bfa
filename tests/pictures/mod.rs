//! Pages and pictures.
