"""Methods that fill gaps from a few components."""
