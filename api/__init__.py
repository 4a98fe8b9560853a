"""The functions of the public Python interface. `drapelab` itself exports them."""
