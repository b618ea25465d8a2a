# mlp with odd sizes.
model:
  layers:
    - {name: x, type: data, size: 617}
    - {type: fc, size: 301, active_type: relu}
    - {type: fc, size: 301, active_type: relu}
    - {name: out, type: fc, size: 7, active_type: softmax}
    - {name: label, type: data, size: 7, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: adam, learning_rate: 1e-4}
training: {batch_size: 99}
