"""How a function is compiled and cached, and the low-level tools that compiled code shares."""
