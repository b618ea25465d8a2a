"""PaddlePaddle v1 and v2: its TrainerConfig and its parameters. `proto.legacy` reads the model."""
