"""The public Python interface: Network, Trainer, load and save, the builder and the editor."""
