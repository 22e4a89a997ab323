"""Requirements such as `cc>=7.0`: reading them, and checking devices and machines against them."""
