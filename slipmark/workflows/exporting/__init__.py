"""Writing decisions out, in formats that `slipmark import` reads back."""
