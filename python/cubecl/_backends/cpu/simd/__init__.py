"""The vectorizer: turns the code of one unit into SIMD code for a gang, a lane for each unit."""
