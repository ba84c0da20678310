//! The library, used as a program would use it. One binary, as linking is slow.

mod cases;
mod hashing;
mod import;
mod insight;
mod model;
mod properties;
mod publisher;
mod spilling;
mod spread;
mod support;
mod upkeep;
