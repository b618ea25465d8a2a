"""The layers that read images: convolution, pooling, batch norm and resizing."""
