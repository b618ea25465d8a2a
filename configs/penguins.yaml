# Tells three species of penguin apart, from a table of their measurements.
model:
  layers:
    - {name: table, type: data}  # its columns are scaled or one-hot
    - {name: hidden, type: fc, size: 32, active_type: relu, drop_rate: 0.2}
    - {name: out, type: fc, active_type: softmax}  # the data gives its size
    - {name: species, type: data}
    - {name: cost, type: cross_entropy, inputs: [out, species]}
data:
  train: penguins/penguins.csv
  validation: 0.2
  columns:
    - {layer: table, type: number, column: [bill_*, flipper_length_mm, body_mass_g]}
    - {layer: table, type: category, column: [island, sex]}
    - {layer: species, type: category, column: species}
optimizer: {learning_method: adamw, learning_rate: 0.01}
training: {batch_size: 16, num_passes: 30, patience: 5}
