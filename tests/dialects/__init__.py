"""Runs the SQL of every dialect in a real engine, or through a parser, and compares with Rust."""
