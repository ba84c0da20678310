"""The manual, the help texts and the examples, run as they are written."""
