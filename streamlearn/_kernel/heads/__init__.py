"""The solvers. Each scores a row, and learns from it."""
