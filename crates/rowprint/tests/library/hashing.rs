//! Inspecting, hashing, tickets and repeated rows.
