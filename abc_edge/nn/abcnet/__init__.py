"""ABCNet and ABCNet v2, as AdelaiDet computes them."""
