"""Methods that take each gap from similar rows."""
