"""PaddlePaddle v1 and v2: its TrainerConfig and its parameters. `proto.paddle` reads the model."""
