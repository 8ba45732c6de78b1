"""The jobs, each a page that wires parts together. The command line is one way to call them."""
