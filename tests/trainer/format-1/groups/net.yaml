model:
  layers:
    - {name: x, type: data}
    - {name: out, type: fc, active_type: softmax}
    - {name: y, type: data}
    - {type: cross_entropy, inputs: [out, y]}
data:
  train: train.csv
  validation: 0.25
  group_column: patient
  columns:
    - {layer: x, type: number, column: x}
    - {layer: y, type: category, column: "y"}
optimizer: {learning_rate: 0.02, average_decay: 0.5}
training: {batch_size: 8, num_passes: 2}
