model:
  layers:
    - {name: x, type: data, size: 4}
    - {type: fc, size: 4, active_type: relu, drop_rate: 0.2}
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: train.npz
  validation: 0.2
optimizer: {learning_rate: 0.02, average_decay: 0.5}
training: {batch_size: 8, num_passes: 2}
