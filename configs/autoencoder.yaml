# An autoencoder: two strided convolutions shrink an image, and two transposed ones rebuild it.
model:
  layers:
    - {name: x, type: data, shape: [1, 28, 28]}
    - {name: down1, type: exconv, num_filters: 16, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: relu}
    - {name: down2, type: exconv, num_filters: 32, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: relu}
    - {name: up1, type: exconvt, num_filters: 16, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: relu}
    - {name: out, type: exconvt, num_filters: 1, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: sigmoid}
    - {name: cost, type: square_error, inputs: [out, x]}
data:
  train: fashion-mnist/train-images-idx3-ubyte.gz
  test: fashion-mnist/t10k-images-idx3-ubyte.gz
  validation: 0.1
optimizer: {learning_method: adam, learning_rate: 3e-3, learning_rate_schedule: cosine}
training: {batch_size: 64, num_passes: 5, seed: 1}
