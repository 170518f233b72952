"""The passes that only Rust needs."""
