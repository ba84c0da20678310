//! What a source looks like, and the settings that it suggests.
