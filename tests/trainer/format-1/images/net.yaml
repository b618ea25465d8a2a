model:
  layers:
    - {name: image, type: data, shape: [1, 4, 4]}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: train
  validation: 0.25
  columns:
    - {layer: image, type: image, column: image}
    - {layer: y, type: category, column: label}
optimizer: {learning_rate: 0.02, average_decay: 0.5}
training: {batch_size: 8, num_passes: 2}
