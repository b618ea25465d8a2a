model:
  layers:
    - {name: history, type: data}
    - {name: out, type: fc}
    - {name: y, type: data}
    - {type: square_error, inputs: [out, y]}
data:
  train: train.csv
  validation: 0.2
  time_column: day
  columns:
    - {layer: history, type: window, column: "y", window: 3}
    - {layer: y, type: number, column: "y"}
optimizer: {learning_rate: 0.02, average_decay: 0.5}
training: {batch_size: 8, num_passes: 2}
