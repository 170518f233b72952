"""The passes that only CUDA needs."""
