//! The generator and the properties, which the seeded tests use as well.

#[path = "../tests/generated/generator/mod.rs"]
pub mod generator;
#[path = "../tests/generated/properties.rs"]
pub mod properties;
