"""What the compiled code of every format is made with."""
